"""Runs presets, builds corpora, and trains a model on a small text with the demo's settings."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from data_prep.build import build
from data_prep.common.errors import UserError
from data_prep.common.lines import kind
from data_prep.common.paths import PathLike
from data_prep.corpus import MANIFEST, Corpus
from data_prep.options import MAX_LENGTH, MIN_LENGTH, STEPS, Options
from data_prep.sources.protocol import Source
from data_prep.sources.text.source import TextSource
from data_prep.sources.wikipedia.source import WikipediaSource
from data_prep.stages.report import describe
from kgplm_jax import main, presets
from kgplm_jax.api import recipe
from kgplm_jax.probing.facts import Typed, write_facts
from kgplm_jax.reporting import charts
from kgplm_jax.workdir.folder import Results, Workdir

SAMPLE_TEXT, SAMPLE_FACTS = recipe.SAMPLE, recipe.FACTS


def run(preset: PathLike, workdir: PathLike, settings: Mapping[str, Any] | None = None) -> Results:
    """Runs a preset like `python -m kgplm_jax.main`, with `settings` like `{"train.steps": 10}`."""
    return main.run(presets.load(str(preset), settings), workdir)


def build_corpus(
    text: PathLike,
    out: PathLike,
    *,
    names: PathLike | None = None,
    tokenizer: PathLike = Options.tokenizer,
    length: int = Options.length,
    validation_share: float = Options.validation_share,
    overwrite: bool = False,
) -> Path:
    """Builds a corpus from text or a Wikipedia dump (.xml), like `python -m data_prep`.

    If `out` already holds a different corpus, this raises an error unless `overwrite` is set.
    """
    is_dump = kind(Path(text)).startswith(".xml")
    if names and is_dump:
        raise UserError(f"{text} is a dump, whose links are its names. Leave names out.")
    if not (MIN_LENGTH <= length <= MAX_LENGTH and 0 <= validation_share < 1):
        raise UserError(
            f"Give a length from {MIN_LENGTH} to {MAX_LENGTH}, and a validation_share below 1."
        )
    source: Source = (
        WikipediaSource([str(text)], [], list(STEPS), allow_truncated=False)
        if is_dump
        else TextSource([str(text)], str(names) if names else None, "en")
    )
    out = Path(out).expanduser()
    with tempfile.TemporaryDirectory() as scratch:
        target = Path(scratch) if (out / MANIFEST).exists() and not overwrite else out
        # One worker, since a script that calls this may lack a __main__ guard.
        options = Options(target, str(tokenizer), length, validation_share, 1, overwrite=True)
        print(f"{out}: {describe(build(source, options).report)}")
        if Corpus(target).fingerprint != Corpus(out).fingerprint:
            raise UserError(f"{out} holds another corpus. Delete it, or name another folder.")
    return out


def teach(
    corpus: PathLike,
    workdir: PathLike,
    *,
    model: PathLike = recipe.MODEL,
    facts: PathLike | Typed | None = None,
    preset: str = "kgplm_pipeline",
    settings: Mapping[str, Any] | None = None,
) -> Path:
    """Trains with settings for a small text, probing `facts` meanwhile. Returns the export path."""
    settings = dict(settings or {})
    if "train.epochs" in settings:
        settings.setdefault("train.steps", None)
    with tempfile.TemporaryDirectory() as scratch:
        if facts and not isinstance(facts, str | os.PathLike):
            facts = write_facts(facts, Path(scratch))
        own = {"data.path": corpus, "model.name": model, "probe.path": facts or ""}
        run(preset, workdir, recipe.SETTINGS | own | settings)
    return Workdir(Path(workdir).expanduser()).export


def curves(workdir: PathLike) -> charts.Chart:
    """Charts a run's losses and logged scores against the training step."""
    lines = Workdir(Path(workdir).expanduser()).logged()
    if not lines:
        raise UserError(f"{workdir} has no logged step. Give the workdir of a training run.")
    return charts.curves(lines)
