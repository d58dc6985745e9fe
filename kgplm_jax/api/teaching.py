"""Runs presets, and trains a model on a small text."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from etils import epath

from data_prep.common.errors import UserError, typed_as
from data_prep.common.paths import PathLike
from data_prep.facts.files import Clozes, Typed, write_facts
from kgplm_jax import main, presets
from kgplm_jax.api import samples
from kgplm_jax.reporting import charts
from kgplm_jax.workdir.folder import Results, Workdir

MODEL = "distilroberta-base"
SAMPLE_TEXT, SAMPLE_FACTS = samples.SAMPLE, samples.FACTS
SAMPLE_DOCUMENTS, SAMPLE_QUESTIONS = samples.DOCUMENTS, samples.QUESTIONS


def run(preset: PathLike, workdir: PathLike, settings: Mapping[str, Any] | None = None) -> Results:
    """Runs a preset like `python -m kgplm_jax.main`, with `settings` like `{"train.steps": 10}`."""
    with typed_as({"--config.": "", "--workdir": "workdir"}):
        return main.run(presets.load(str(preset), settings), workdir)


def teach(
    corpus: PathLike,
    workdir: PathLike,
    *,
    model: PathLike = MODEL,
    facts: PathLike | Typed | Clozes | None = None,
    preset: str = "teach",
    settings: Mapping[str, Any] | None = None,
) -> Path | epath.Path:
    """Trains on a small text, probing `facts` meanwhile. Returns the export's path.

    `corpus` is documents or a corpus, and the settings follow from its size.
    """
    with tempfile.TemporaryDirectory() as scratch:
        if facts and not isinstance(facts, str | os.PathLike):
            facts = write_facts(facts, Path(scratch))
        own = {"data.path": corpus, "model.name": model, "probe.path": facts or ""}
        run(preset, workdir, own | dict(settings or {}))
    with Workdir.at(workdir) as folder:
        return folder.home / folder.export.name if folder.mirror else folder.export


def curves(workdir: PathLike) -> charts.Chart:
    """Charts a run's losses and logged scores against the training step."""
    with Workdir.at(workdir) as folder:
        if folder.mirror:
            folder.mirror.pull([folder.metrics.name])
        lines = folder.history()
    if not lines:
        raise UserError(f"{workdir} has no logged step. Give the workdir of a training run.")
    return charts.curves(lines)
