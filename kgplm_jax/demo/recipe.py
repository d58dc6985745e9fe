"""How the sample is taught. The objective is the paper's; the rest is scaled down to a laptop."""

from pathlib import Path

from data_prep.__main__ import main as data_prep

SAMPLE = Path(__file__).with_name("sample.xml")
FACTS = Path(__file__).with_name("facts")
MODEL = "distilroberta-base"
SETTINGS = {
    "model.name": MODEL,
    "probe.path": str(FACTS),
    "probe.every": 20,
    "train.steps": 160,
    "train.batch_size": 4,
    "train.learning_rate": 2e-4,
    "train.warmup_share": 0.1,
    "train.log_every": 20,
}


def build_corpus(folder: Path, tokenizer: str = MODEL) -> None:
    """No article is held out, since every fact is to be taught."""
    options = ["--tokenizer", tokenizer, "--length", "64", "--validation-share", "0", "--overwrite"]
    data_prep(["wikipedia", str(SAMPLE), "--out", str(folder), *options])
