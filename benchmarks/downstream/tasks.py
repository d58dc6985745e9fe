"""The three tasks: their unlabelled text, and the labelled examples that a seed draws."""

import json
import random
import re
from pathlib import Path

from benchmarks.teaching import bc5cdr
from data_prep.common import lines
from data_prep.common.files import write_jsonl

NAMES = "bc5cdr"
TASKS = NAMES, "scierc", "chemprot"  # the first is for screening
LABELS, DEV_LABELS = 500, 200
ABSTRACTS, TEST_ABSTRACTS = 20, 200


def examples(data: Path, task: str, split: str) -> list[dict[str, str]]:
    found = (json.loads(x) for _, x in lines.numbered(data / "domain" / task / f"{split}.jsonl.gz"))
    return [{"text": each["text"], "label": each["label"]} for each in found]


def abstracts(data: Path, split: str) -> list[bc5cdr.Abstract]:
    return bc5cdr.read(data / NAMES / f"{split}.pubtator.txt.gz")


def unseen(texts: list[str], tested: list[str]) -> list[bool]:
    """Tells which texts are not tested. A sentence is the same whichever pair it marks."""

    def words(text: str) -> str:
        return re.sub(r"\W", "", text.lower())

    known = set(map(words, tested))
    return [words(text) not in known for text in texts]


def training_examples(data: Path, task: str) -> list[dict[str, str]]:
    found, tested = examples(data, task, "train"), examples(data, task, "test")
    keep = unseen(*([each["text"] for each in side] for side in (found, tested)))
    return [each for each, is_kept in zip(found, keep, strict=True) if is_kept]


def write_text(data: Path, task: str, file: Path) -> Path:
    """Writes the training text without labels, and without any text of the test set."""
    if task == NAMES:
        texts, tested = ([each.text for each in abstracts(data, x)] for x in ("train", "dev"))
        texts = [text for text, keep in zip(texts, unseen(texts, tested), strict=True) if keep]
    else:
        texts = [each["text"] for each in training_examples(data, task)]
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        write_jsonl(file, [{"text": text} for text in texts])
    return file


def write_labelled(data: Path, task: str, seed: int, folder: Path) -> None:
    """Writes train.jsonl, dev.jsonl and test.jsonl.

    Test examples of a class that the seed did not draw go to no file. They count as wrong.
    """
    draw = random.Random(seed).sample
    training = draw(training_examples(data, task), LABELS)
    classes = {each["label"] for each in training}
    splits = {
        "train": training,
        "dev": draw(examples(data, task, "dev"), DEV_LABELS),
        "test": examples(data, task, "test"),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for split, found in splits.items():
        write_jsonl(folder / f"{split}.jsonl", [each for each in found if each["label"] in classes])
