"""The benchmark's runs: how each is trained and scored, by the commands that a user would type."""

import json
import shutil
import statistics
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from benchmarks.commands import kgplm
from data_prep.common.files import write_json

START = "start"
EPOCHS = 5  # the paper's
SIDES = "seen", "unseen"


class Run(NamedTuple):
    preset: str
    epochs: int = EPOCHS
    steps: int = 0  # in place of the epochs
    seed: int = 0
    rate: float = 1e-4

    @property
    def row(self) -> str:
        """Its row of the table, which its seeds share."""
        length = f"-{self.steps}-steps" if self.steps else f"-{self.epochs}-epochs"
        return self.preset + length * (bool(self.steps) or self.epochs != EPOCHS)

    @property
    def name(self) -> str:
        return self.row + f"-seed-{self.seed}" * bool(self.seed)


class Scale(NamedTuple):
    model: str
    folder: str
    batch_size: int
    length: int
    runs: list[Run]


_MAIN = "roberta_plus", "kgplm_two_tower", "kgplm_pipeline", "generator_only"
_LONGER = [Run(x, 20) for x in _MAIN] + [Run(x, 40) for x in _MAIN[:2]]
_AGAIN = [Run(x, seed=1) for x in _MAIN[:2]]
SCALES = {
    "base": Scale(
        "roberta-base",
        "larger-wikipedia",
        48,
        256,
        [Run("roberta_plus", steps=20), *map(Run, _MAIN), *_LONGER],
    ),
    "miniature": Scale(
        "distilroberta-base",
        "small-wikipedia",
        8,
        128,
        [*map(Run, _MAIN), Run("wklm", rate=1e-5), *_AGAIN],
    ),
}


class Bench(NamedTuple):
    data: Path
    out: Path
    scale: Scale

    def file(self, run: Run) -> Path:
        return self.out / "scores" / f"{run.name}.json"

    def finish(self, run: Run) -> None:
        """Trains and scores the run, unless that has been done. One that was stopped resumes."""
        if self.file(run).exists():
            return
        measured = {} if run.preset == START else self._train(run)
        model = self.scale.model if run.preset == START else self.out / run.name / "export"
        answers = {side: self._answers(model, side, self.out / run.name / side) for side in SIDES}
        self.file(run).parent.mkdir(parents=True, exist_ok=True)
        write_json(self.file(run), measured | {"answers": answers})
        shutil.rmtree(self.out / run.name / "checkpoints", ignore_errors=True)

    def _train(self, run: Run) -> dict:
        corpus, workdir, scale = self.out / "corpus", self.out / run.name, self.scale
        if not (corpus / "corpus.json").exists():
            # The spans are automatic, so the facts' labels have no part in the corpus.
            (text,) = self.data.glob("text.jsonl*")
            flags = "--auto-spans", "--length", scale.length, "--validation-share", 0
            kgplm("corpus", "text", text, "--out", corpus, "--tokenizer", scale.model, *flags)
        settings = {"model.name": scale.model, "model.dtype": "fastest", "seed": run.seed}
        settings |= {"train.batch_size": scale.batch_size, "train.learning_rate": run.rate}
        settings |= {"train.steps": run.steps} if run.steps else {"train.epochs": run.epochs}
        kgplm(run.preset, corpus, "--out", workdir, *(f"--{k}={x}" for k, x in settings.items()))
        speeds = [x.get("tokens_per_second") for x in _lines(workdir / "metrics.jsonl")]
        return {"tokens_per_second": statistics.median([*filter(None, speeds)] or [0])}

    def _answers(self, model: object, side: str, out: Path) -> dict:
        """Returns, by set, each fact's relation, whether it is right, and its rank."""
        kgplm("lama", self.data / side, "--out", out, f"--model.name={model}")
        found = defaultdict(list)
        for line in _lines(out / "predictions.jsonl"):
            for name in line["sets"]:
                found[name].append((line["relation"], line["right"], line["rank"]))
        return found


def _lines(file: Path) -> list[dict]:
    return list(map(json.loads, file.read_bytes().splitlines()))
