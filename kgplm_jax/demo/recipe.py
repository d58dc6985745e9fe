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
    "train.steps": 200,
    "train.batch_size": 16,
    "train.learning_rate": 2e-4,
    "train.warmup_share": 0.1,
    "train.log_every": 20,
}


def build_corpus(folder: Path, tokenizer: str = MODEL) -> None:
    """A row for each sentence, and none held out, since every fact is to be taught.

    The budget of so short a row is two tokens, too few for a person's name. So the spans that get
    masked are the answers, and the facts are learnt in far fewer steps than from packed rows.
    """
    options = ["--tokenizer", tokenizer, "--length", "16", "--validation-share", "0", "--overwrite"]
    data_prep(["wikipedia", str(SAMPLE), "--out", str(folder), *options])
