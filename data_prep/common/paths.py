"""Expands paths from the command line. Each may be a file, a folder or a glob."""

import glob
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from data_prep.common.errors import UserError, listed

PathLike = str | os.PathLike[str]

_ENDING = re.compile(r"(\.[a-z]{3,6})?(\.gz|\.bz2|\.xz)?$", re.IGNORECASE)
_SUMMARIES = ("mean", "pooled")  # Reserved: results use these names for several datasets together.

TRAIN = re.compile(r"(?<![a-z])train(ing)?(?![a-z])")
DEV = re.compile(r"(?<![a-z])(dev|val(id(ation)?)?)(?![a-z]|_ids\.)")  # MRPC has a dev_ids.tsv.


def expand(patterns: PathLike | Iterable[PathLike], suffixes: Iterable[str]) -> list[Path]:
    """Returns the matching files without duplicates, in natural order (part2 before part10).

    `suffixes` filters the files in a folder. A file that is named directly is always included.
    """
    if isinstance(patterns, str | os.PathLike):
        patterns = [patterns]
    endings = tuple(suffix.lower() for suffix in suffixes)
    files = {file.resolve(): file for each in patterns for file in _files(each, endings)}
    return sorted(files.values(), key=_natural_order)


def of_split(path: str, suffixes: Iterable[str], split: re.Pattern[str]) -> list[Path]:
    """Like `expand`, but takes from a folder only the entries that belong to `split`."""
    folder, endings = Path(path).expanduser(), tuple(suffixes)
    entries = sorted(folder.glob("[!.]*")) if path and folder.is_dir() else []
    usable = [each for each in entries if each.is_dir() or each.name.lower().endswith(endings)]
    other = DEV if split is TRAIN else TRAIN
    # A file that is named after the split is used, whatever its extension.
    chosen = (
        [each for each in usable if split.search(each.name.lower())]
        or [each for each in entries if split.search(each.name.lower())]
        or [each for each in usable if not other.search(each.name.lower())]
    )
    if not chosen or chosen == usable:
        return expand(path, endings)
    print(f"Of {path}, reading {listed([each.name for each in chosen])}", file=sys.stderr)
    return expand(chosen, endings)


def named(places: list[Path]) -> dict[str, Path]:
    """Gives each path a name that is safe in file names. Duplicates add a folder or a number."""
    stems = [_ENDING.sub("", place.name) for place in places]
    names: dict[str, str] = {}  # Keyed by lower case, as some file systems ignore case.
    for place, stem in zip(places, stems, strict=True):
        whole = f"{place.absolute().parent.name}-{stem}" if stems.count(stem) > 1 else stem
        name = safe = re.sub(r"[^\w.-]+", "_", whole)[-60:].strip("._-") or "set"
        number = 1
        while name.lower() in names or name in _SUMMARIES:
            number += 1
            name = f"{safe}-{number}"
        names[name.lower()] = name
    return dict(zip(names.values(), places, strict=True))


def _files(pattern: PathLike, endings: tuple[str, ...]) -> list[Path]:
    name = os.path.expanduser(pattern)
    matches = [name] if os.path.exists(name) else glob.glob(name, recursive=True)
    if not matches:
        raise UserError(f"{name or repr(name)}: no such file or folder; check the path")
    files = []
    for match in map(Path, matches):
        if match.is_dir():
            inside = (match / each for each in glob.glob("**", root_dir=match, recursive=True))
            files += [f for f in inside if f.is_file() and f.name.lower().endswith(endings)]
        else:
            files.append(match)
    if not files:
        raise UserError(f"{name} holds no file ending in {', '.join(endings)}; name the files")
    return files


def _natural_order(path: Path) -> tuple[list[int | str], Path]:
    parts = re.split(r"([0-9]+)", str(path))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path
