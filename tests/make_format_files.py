"""Writes a tiny corpus and a run of each training job: `python -m tests.make_format_files FOLDER`.

Run it once when a format changes, into a new folder. The folders of older formats never change.
All text is the demo's model-written sample, and all weights start at random.
"""

import contextlib
import json
import re
import shutil
import sys
from pathlib import Path

import torch
import transformers

import kgplm_jax
from data_prep.__main__ import main as data_prep

_TRAIN = {"train.steps": 4, "train.batch_size": 4, "train.learning_rate": 1e-2}
_TRAIN |= {"train.log_every": 1}
_KGPLM = {"model.name": "start", "data.path": "corpus", "train.checkpoint_every": 2}
_QA = {"data.path": "questions.jsonl", "data.eval_path": "questions.jsonl"}
_QA |= {"reading.length": 32, "reading.question_length": 8}
_LABELS = {"data.task": "classification", "data.path": "labels.csv", "data.eval_path": "labels.csv"}

# By its folder: each run's preset and settings.
RUNS = {
    "kgplm": ("kgplm_pipeline", _TRAIN | _KGPLM),
    "qa": ("squad2", _TRAIN | _QA | {"model.name": "kgplm/export"}),
    "gpt_pretrain": (
        "gpt_pretrain",
        _TRAIN | {"data.path": "corpus", "model.width": 8, "model.depth": 1},
    ),
    "gpt_finetune": ("gpt_finetune", _TRAIN | _LABELS | {"model.name": "gpt_pretrain/export"}),
}


def save_inputs():
    sample = kgplm_jax.SAMPLE_TEXT.read_text()
    people = re.findall(r"'''(.+?)''' is a \[\[(\w+)]] who was born in \[\[(\w+)]]", sample)[:4]
    texts = [f"{name} is a {job} who was born in {city}." for name, job, city in people]
    asked = [
        json.dumps({"context": text, "question": "Born in?", "answers": [city]})
        for text, (_, _, city) in zip(texts, people, strict=True)
    ]
    Path("questions.jsonl").write_text("\n".join(asked) + "\n")
    rows = (f"{name} is a {job},person\n{city},city\n" for name, job, city in people)
    Path("labels.csv").write_text("text,label\n" + "".join(rows))

    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    blank = transformers.RobertaTokenizer(vocab={t: n for n, t in enumerate(special)}, merges=[])
    words = blank.train_new_from_iterator(texts * 2, 330, show_progress=False)
    words.save_pretrained("start")
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    config = transformers.RobertaConfig(
        vocab_size=len(words), num_hidden_layers=1, max_position_embeddings=34, **sizes
    )
    transformers.RobertaForMaskedLM(config).save_pretrained("start")


def main(folder):
    folder.mkdir()
    with contextlib.chdir(folder):
        save_inputs()
        options = ["--tokenizer=start", "--length=32", "--validation-share=0.1", "--workers=1"]
        data_prep(["wikipedia", str(kgplm_jax.SAMPLE_TEXT), "--out=corpus", *options])
        with open("corpus.jsonl", "w") as shown, contextlib.redirect_stdout(shown):
            data_prep(["show", "corpus", "--json"])
        for name, (preset, settings) in RUNS.items():
            kgplm_jax.run(preset, name, settings)
            shutil.rmtree(f"{name}/tensorboard")
            for spare in ("curves.png", ".lock"):
                Path(name, spare).unlink(missing_ok=True)
        for mark in Path().rglob("commit_success.txt"):
            mark.write_text(mark.read_text().replace(str(Path.cwd()), "."))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
