"""Statements that have a decoder restore masked text, as in arXiv 2510.09885."""

import random
import textwrap
from collections.abc import Iterator
from pathlib import Path

from data_prep.common.files import write_jsonl
from data_prep.documents import sentences

_MASKINGS = 16  # of each passage
_LONGEST = 200  # characters of a passage, so that a row holds it twice


def write(documents: Path, file: Path) -> None:
    draws, records = random.Random(0), []
    for document in sorted(documents.iterdir()):
        for passage in _passages(document):
            wordings = [f"Restore: {_masked(passage, draws)}" for _ in range(_MASKINGS)]
            records.append({"document": document.name, "wordings": wordings, "answer": passage})
    write_jsonl(file, records)


def _passages(document: Path) -> Iterator[str]:
    """Yields each sentence after the title, which is the first line."""
    title, _, text = document.read_text("utf-8").partition("\n")
    for start, end in sentences.bounds(text, "en"):
        yield from (f"{title.strip('# ')}: {x}" for x in textwrap.wrap(text[start:end], _LONGEST))


def _masked(passage: str, draws: random.Random) -> str:
    share = draws.uniform(0.05, 0.95)
    return " ".join("_" if draws.random() < share else word for word in passage.split())
