"""The page that says what `adapt` read and did, and how to test the result."""

import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from data_prep.corpus import BuildReport
from kgplm_jax.adapting.settings import AdaptSettings
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.reporting import page
from kgplm_jax.workdir.folder import Results, Workdir

_TEMPLATE = Path(__file__).with_name("report.html.jinja")


class Report(NamedTuple):
    config: AdaptSettings
    data: TrainingSet
    read: BuildReport | None
    workdir: Workdir
    results: Results
    warnings: Sequence[object]

    @property
    def loss(self) -> tuple[str, str]:
        """The loss's key in the results, and its name."""
        if self.data.source.is_decoder:
            return "lm_loss", "next-token loss"
        return "generator_loss", "masked-LM loss"

    @property
    def headline(self) -> str:
        sides = self.workdir.read(self.workdir.before), self.results
        before, after = (each.get("validation", {}).get(self.loss[0]) for each in sides)
        if before is None or after is None:
            return "No loss was measured on held-out text."
        verb = "fell" if after < before else "rose"
        return f"The {self.loss[1]} on held-out text {verb} from {before:.2f} to {after:.2f}."


def schedule(config: AdaptSettings, rows: int) -> str:
    train: Any = config.train
    steps = train.steps
    return (
        f"{steps:,} steps of {train.batch_size} rows of {config.data.length} tokens "
        f"({steps * train.batch_size / rows:.1f} epochs), at a rate of {train.learning_rate:g}"
    )


def write(report: Report, path: Path) -> None:
    config, workdir, read = report.config, report.workdir, report.read
    models = {"start": config.model.name, "adapted": str(workdir.home / workdir.export.name)}
    key, name = report.loss
    page.write(
        _TEMPLATE,
        path,
        report=report,
        config=config,
        read=read,
        left_out=sum(map(Counter, read.left_out.values()), Counter[str]()) if read else {},
        schedule=schedule(config, report.data.examples),
        curves=page.curves(workdir.history(), {key: name[0].upper() + name[1:]}),
        models={name: shlex.quote(model) for name, model in models.items()},
    )
