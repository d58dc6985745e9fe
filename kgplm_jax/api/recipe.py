"""The sample data, and the settings with which the paper's presets learn a small text."""

from pathlib import Path

SAMPLE = Path(__file__).parents[1] / "demo" / "sample.xml"
FACTS = SAMPLE.with_name("facts")
DOCUMENTS = SAMPLE.with_name("documents")
QUESTIONS = SAMPLE.with_name("*taught.jsonl")  # the sets `taught` and `untaught`
MODEL = "distilroberta-base"

# One row per sentence. Its masking budget is two tokens, too few for a person's name, so the masked
# spans are the answers. With packed rows, the same facts are learnt far more slowly.
LENGTH = 16

SETTINGS = {
    "model.name": MODEL,
    "probe.every": 20,
    "train.steps": 200,
    "train.batch_size": 16,
    "train.learning_rate": 2e-4,
    "train.warmup_share": 0.1,
    "train.log_every": 20,
    "train.keep_checkpoints": 1,
}
