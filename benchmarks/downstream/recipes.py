"""The recipes, as the commands that a user would type, each with the same compute."""

import shutil
from pathlib import Path
from typing import NamedTuple

from benchmarks.commands import kgplm

NONE, PLAIN = "none", "mlm-3e-5"  # the best of three rates
# A control for `classify`'s own defaults: no recipe, and the usual fine-tuning.
USUAL = "usual"
USUAL_FINE_TUNING = "--train.epochs=3", "--train.batch_size=32", "--train.learning_rate=3e-5"
STEPS, BATCH_SIZE, LENGTH = 400, 8, 128  # of plain masked-LM


class Recipe(NamedTuple):
    preset: str
    flags: str = ""
    cost: float = 1.0  # the time of a step, over that of plain masked-LM

    @property
    def arguments(self) -> list[str]:
        steps = f"--train.steps={round(STEPS / self.cost)}", f"--train.batch_size={BATCH_SIZE}"
        return ["--model.dtype=fastest", *self.flags.split(), *steps]


_RATE = "--train.learning_rate=1e-4"
RECIPES = {
    "mlm-3e-5": Recipe("roberta_plus", "--train.learning_rate=3e-5"),
    "mlm-1e-4": Recipe("roberta_plus", _RATE),
    "mlm-3e-4": Recipe("roberta_plus", "--train.learning_rate=3e-4"),
    "mlm-40": Recipe("roberta_plus", f"{_RATE} --objective.mask_ratio=0.4", 1.3),
    "two_tower": Recipe("kgplm_two_tower", _RATE, 1.8),
    "pipeline": Recipe("kgplm_pipeline", _RATE, 1.8),
    "spans": Recipe("generator_only", _RATE),
    "spans-40": Recipe("generator_only", f"{_RATE} --objective.mask_ratio=0.4", 1.3),
    "teach": Recipe("teach", "--probe.quiz=false --probe.general=false", 1.4),
}


def train(name: str, text: Path, model: str, out: Path, seed: int) -> Path:
    """Returns the recipe's export. A finished run is not repeated."""
    recipe, data, corpus = RECIPES[name], text, text.with_name("corpus")
    if not (out / "results.json").exists():
        if recipe.preset != "teach":
            data = corpus
            if not corpus.exists():
                options = "--auto-spans", "--length", LENGTH, "--validation-share", 0.02
                kgplm("corpus", "text", text, "--out", corpus, "--tokenizer", model, *options)
        flags = f"--model.name={model}", f"--seed={seed}", *recipe.arguments
        kgplm(recipe.preset, data, "--out", out, *flags)
        shutil.rmtree(out / "checkpoints")
    return out / "export"
