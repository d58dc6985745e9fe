"""Finds the tables that a setting names, and warns of the files that are left out."""

import glob
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from data_prep.common import lines, paths, progress
from data_prep.common.errors import listed
from data_prep.tables.table import Table


def find(path: paths.PathLike, endings: Iterable[str]) -> tuple[list[Table], list[Path]]:
    """Returns the files to read, and the other files of the folders. Commas separate paths."""
    whole = os.path.expanduser(path)
    is_one = os.path.exists(whole) or glob.glob(whole, recursive=True)
    endings = [ending + packed for ending in endings for packed in ("", *lines.COMPRESSIONS)]
    files: dict[Path, Table] = {}
    others = []
    for part in [whole] if is_one else re.split(r"\s*,\s*", whole.strip(", ")):
        place = Path(part).expanduser()
        is_named = place.exists() and not place.is_dir()
        found, unread = paths.search([part], endings)
        for file in found:
            if is_named or file.resolve() not in files:
                files[file.resolve()] = Table(file, in_folder=not is_named)
        others += unread
    return list(files.values()), [each for each in others if each.resolve() not in files]


def warn_left_out(files: Collection[Path], reason: str) -> None:
    if names := [paths.shown(file.name) for file in files]:
        count = f"{len(names):,} file{'s' * (len(names) > 1)}"
        progress.note(f"warning: left out {count} {reason}: {listed(names)}")
