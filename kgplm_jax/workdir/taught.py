"""Finds the `teach` run that an export belongs to, which keeps all that the export must not."""

import json
from pathlib import Path
from typing import Any

from data_prep.common.errors import UserError
from kgplm_jax.config import flatten
from kgplm_jax.workdir import migrations


def run_of(export: str) -> Path | None:
    """Returns the folder above `export`, if it is a run that taught a lesson."""
    folder = Path(export).expanduser().resolve()
    if folder.name != "export" or not settings_of(folder.parent).get("passages.split"):
        return None
    require_finished(folder.parent)
    return folder.parent


def require_finished(run: Path) -> None:
    """A run may be killed after it wrote its export, and before it wrote its lesson."""
    settings = settings_of(run)
    is_open = settings.get("passages.split") and not (run / "results.json").exists()
    if is_open and not migrations.was_given_up(run, settings):
        raise UserError(f"The run in {run} has not finished. Repeat the command that started it.")


def settings_of(run: Path) -> dict[str, Any]:
    return flatten(read(run / "config.json"))


def read(file: Path) -> dict[str, Any]:
    """A folder that is no run may lack the file, or have another of that name."""
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
