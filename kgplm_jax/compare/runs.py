"""Finds and reads the finished runs that the command line names."""

import glob
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from data_prep.common.errors import UserError
from kgplm_jax.config import flatten
from kgplm_jax.reporting.display import printable
from kgplm_jax.workdir.folder import FORMAT, Results, Workdir

_RESULTS = dict[str, dict[str, int | float]]


@dataclass(frozen=True)
class Run:
    folder: Path
    name: str  # the NAME given on the command line, or ""
    settings: dict[str, Any]  # by dotted key
    results: Results

    @property
    def job(self) -> str:
        return str(self.settings["job"])

    @property
    def model(self) -> str:
        """The run's `model.name`, or its folder if it was trained from random weights."""
        return str(self.settings.get("model.name") or self.folder).rstrip("/")

    @property
    def seed(self) -> str:
        return str(self.settings.get("seed"))


def find(arguments: Iterable[str]) -> list[Run]:
    """Reads the runs. Each is returned once, or once for each name that it is given."""
    given = {(name, each.resolve()): each for arg in arguments for name, each in _folders(arg)}
    named = {place for name, place in given if name}
    return [
        _read(folder, name) for (name, place), folder in given.items() if name or place not in named
    ]


def _folders(argument: str) -> list[tuple[str, Path]]:
    # Both a name and a path may hold "=", as in λ=1=runs/lr=3e-5.
    cuts = [(argument[:at], argument[at + 1 :]) for at, sign in enumerate(argument) if sign == "="]
    for name, pattern in [("", argument), *cuts]:
        path = os.path.expanduser(pattern)
        if matches := [path] if os.path.exists(path) else sorted(glob.glob(path)):
            return [(name.strip(), Path(match)) for match in matches]
    shown = printable(argument) or "''"
    if "://" in argument:
        raise UserError(f"{shown} is not on a disk. Copy its config.json and results.json here.")
    raise UserError(f"{shown}: no such folder. Give a run's workdir, or NAME=WORKDIR.")


def _read(folder: Path, name: str) -> Run:
    workdir = Workdir(folder)
    config = _json(workdir.config, dict[str, Any]) if workdir.config.is_file() else {}
    if "format_version" not in config:
        raise UserError(f"{folder} is not a run. Give the folder that was a run's --workdir.")
    version = config.pop("format_version")
    if isinstance(version, int) and version > FORMAT:
        raise UserError(f"{folder} has the newer format {version}. Upgrade kgplm-jax.")
    if not isinstance(version, int) or not isinstance(config.get("job"), str):
        raise _damaged(workdir.config, "no job or no format_version")
    if not workdir.results.exists():
        raise UserError(
            f"{folder} has no results.json, so it is not finished. Repeat its command to finish "
            "it, or leave it out."
        )
    results = _json(workdir.results, _RESULTS)
    if not any(results.values()):
        raise UserError(f"{folder} scored nothing: its results.json is empty. Leave it out.")
    return Run(folder, name, flatten(config), results)


def _json(file: Path, kind: Any) -> Any:
    try:
        # msgspec's decoder refuses the NaN that a diverged run writes.
        return msgspec.convert(json.loads(file.read_bytes()), kind)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise _damaged(file, str(error)) from error


def _damaged(file: Path, why: str) -> UserError:
    return UserError(f"{file} is damaged ({why}). Run that job again, or leave it out.")
