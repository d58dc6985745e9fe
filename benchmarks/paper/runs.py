"""One run of the benchmark: how it is trained, and how its export is scored."""

import json
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.paper import texts
from data_prep.common.files import write_json
from data_prep.corpus import Corpus

START = "start"
EPOCHS = 5  # the paper's
BATCH_SIZE = 8
SIDES = "seen", "unseen"
TRIAL = 8  # the choice of rates and the long runs use one sentence in this many
# Each row's learning rate: of two that were tried, the one with the higher P@1 over both sides.
# `kgplm_pipeline` and `generator_only` take the rate on which their neighbours agree.
RATES = dict.fromkeys(["roberta_plus", "kgplm_two_tower", "kgplm_pipeline", "generator_only"], 1e-4)
RATES["wklm"] = 1e-5
_REJECTED_RATES = {"roberta_plus": 3e-4, "kgplm_two_tower": 3e-4, "wklm": 1e-4}


class Run(NamedTuple):
    preset: str
    rate: float = 0.0
    seed: int = 0
    part: int = 1  # it trains on one sentence in this many
    epochs: int = EPOCHS  # beyond five, it goes on from the export of five epochs fewer
    sparse: bool = False  # it has spans at the paper's density
    label: str = ""  # tells apart runs that differ only in their rate

    @property
    def name(self) -> str:
        words = [
            self.preset,
            f"seed-{self.seed}" * bool(self.seed),
            f"1-in-{self.part}" * (self.part > 1),
            f"{self.epochs}-epochs" * (self.epochs != EPOCHS),
            "sparse" * self.sparse,
            self.label,
        ]
        return "-".join(filter(None, words))

    @property
    def start(self) -> "Run":
        """The untrained model, scored on the same facts."""
        return Run(START, part=self.part)

    @property
    def previous(self) -> "Run | None":
        return self._replace(epochs=self.epochs - EPOCHS) if self.epochs > EPOCHS else None


def all_runs() -> list[Run]:
    def trial(preset: str, rate: float, epochs: int = EPOCHS) -> Run:
        return Run(preset, rate, part=TRIAL, epochs=epochs, label=f"{rate:.0e}")

    main = list(RATES.items())[:2]
    return [
        *(Run(preset, rate) for preset, rate in RATES.items()),
        *(Run(preset, rate, seed=1) for preset, rate in main),
        *(trial(p, rate) for p, other in _REJECTED_RATES.items() for rate in (RATES[p], other)),
        Run("kgplm_two_tower", RATES["kgplm_two_tower"], part=TRIAL, sparse=True),
        *(trial(preset, rate, epochs) for preset, rate in main for epochs in (10, 15, 20)),
    ]


class Bench(NamedTuple):
    data: Path
    out: Path
    model: str

    def file(self, run: Run) -> Path:
        return self.out / "scores" / f"{run.name}.json"

    def finish(self, run: Run) -> None:
        """Trains and scores the run and those that it needs, unless that has been done."""
        if self.file(run).exists():
            return
        measured = {"run": run._asdict()}
        if run.preset != START:
            if run.previous:
                self.finish(run.previous)
            measured |= self._train(run)
        model = self.model if run.preset == START else str(self.out / run.name / "export")
        self.file(run).parent.mkdir(parents=True, exist_ok=True)
        write_json(self.file(run), measured | {"answers": self._answers(model, run.part)})
        shutil.rmtree(self.out / run.name / "checkpoints", ignore_errors=True)

    def _train(self, run: Run) -> dict:
        """Runs the command that a user would type. A run that was stopped resumes."""
        folder = self.out / "corpora" / run.name
        corpus = texts.corpus(self.data, run.part, run.sparse, self.model, folder)
        settings = {
            "model.name": self.out / run.previous.name / "export" if run.previous else self.model,
            "model.dtype": "bfloat16",
            "data.path": corpus,
            "train.epochs": EPOCHS,
            "train.batch_size": BATCH_SIZE,
            "train.learning_rate": run.rate,
            "seed": run.seed + 100 * (run.epochs - EPOCHS),  # or the same masks would come again
        }
        workdir = self.out / run.name
        flags = [f"--config.{key}={value}" for key, value in settings.items()]
        command = ["-m", "kgplm_jax.main", f"--config={run.preset}", f"--workdir={workdir}"]
        subprocess.run([sys.executable, *command, *flags], check=True)
        lines = map(json.loads, (workdir / "metrics.jsonl").read_text().splitlines())
        speeds = [line["tokens_per_second"] for line in lines if "tokens_per_second" in line]
        return {
            "tokens": run.epochs * Corpus(corpus).report().tokens,
            "tokens_per_second": statistics.median(speeds),
        }

    def _answers(self, name: str, part: int) -> dict:
        """Returns, by side and set, each fact's relation, whether it is right, and its rank."""
        from kgplm_jax.huggingface import weights
        from kgplm_jax.huggingface.pretrained import Pretrained
        from kgplm_jax.probing.lama import LamaProbe

        source = Pretrained.find(name)
        model, found = weights.load(source), {}
        for side in SIDES:
            probe = LamaProbe(texts.facts(self.data, side, part), source)
            answers = probe.answers(model)
            found[side] = {
                key: [(fact.relation, answers[fact].right, answers[fact].rank) for fact in members]
                for key, members in probe.sets.items()
            }
        return found
