"""Running a preset, and teaching a model a small text by the demo's recipe."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from data_prep.__main__ import main as data_prep
from data_prep.corpus import MANIFEST, Corpus
from data_prep.errors import UserError
from data_prep.lines import kind
from data_prep.paths import PathLike
from kgplm_jax import charts, main, presets
from kgplm_jax.api import recipe
from kgplm_jax.evaluation.facts import Typed, write_facts
from kgplm_jax.workdir import Results, Workdir

SAMPLE_TEXT, SAMPLE_FACTS = recipe.SAMPLE, recipe.FACTS


def run(preset: PathLike, workdir: PathLike, settings: Mapping[str, Any] | None = None) -> Results:
    """What `python -m kgplm_jax.main` does, with `settings` such as `{"train.steps": 10}`."""
    return main.run(presets.load(str(preset), settings), workdir)


def build_corpus(
    text: PathLike,
    out: PathLike,
    *,
    names: PathLike | None = None,
    tokenizer: PathLike = recipe.MODEL,
    length: int = recipe.LENGTH,
    overwrite: bool = False,
) -> Path:
    """Builds a corpus from text or a Wikipedia dump (.xml), with nothing held out.

    A corpus that is already in `out` must come out the same, unless `overwrite` is set.
    """
    command = "wikipedia" if kind(Path(text)).startswith(".xml") else "text"
    if names and command == "wikipedia":
        raise UserError(f"{text} is a dump, whose links are its names. Leave names out.")
    # One worker, since a script that calls this may lack a __main__ guard.
    options = {"names": names, "tokenizer": tokenizer, "length": length, "workers": 1}
    flags = [f"--{key}={value}" for key, value in options.items() if value is not None]
    out = Path(out).expanduser()
    with tempfile.TemporaryDirectory() as scratch:
        target = Path(scratch) if (out / MANIFEST).exists() and not overwrite else out
        flags += [f"--out={target}", "--validation-share=0", "--overwrite"]
        try:
            data_prep([command, *flags, "--", str(text)])
        except SystemExit as stop:
            cause = stop.code if isinstance(stop.code, str) else "No corpus was built: see above."
            raise UserError(cause.removeprefix("error: ")) from None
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
    """Trains at a rate that suits a small text, probing `facts` on the way. Returns the export."""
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
    """A run's losses against its steps, and the scores that it logged."""
    lines = Workdir(Path(workdir).expanduser()).logged()
    if not lines:
        raise UserError(f"{workdir} has no logged step. Give the workdir of a training run.")
    return charts.curves(lines)
