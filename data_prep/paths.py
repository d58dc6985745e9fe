"""A path on the command line may be a file, a folder or a glob."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path

from data_prep.errors import UserError

PathLike = str | os.PathLike[str]


def expand(patterns: PathLike | Iterable[PathLike], suffixes: Iterable[str]) -> list[Path]:
    """The files meant, each once, with part2 before part10.

    `suffixes` chooses among the files under a folder. A file that is named is always taken.
    """
    if isinstance(patterns, str | os.PathLike):
        patterns = [patterns]
    endings = tuple(suffix.lower() for suffix in suffixes)
    files = {file.resolve(): file for each in patterns for file in _files(each, endings)}
    return sorted(files.values(), key=_natural_order)


def named(files: list[Path], endings: Iterable[str]) -> dict[str, Path]:
    """Each file by its name without an ending. Equal names get their folder's, or a number."""
    ending = re.compile(f"(?<=.)({'|'.join(map(re.escape, endings))})$", re.IGNORECASE)
    names = [ending.sub("", file.name) for file in files]
    for prefixes in ([file.resolve().parent.name for file in files], range(1, len(files) + 1)):
        pairs = zip(prefixes, names, strict=True)
        names = [f"{prefix}-{name}" if names.count(name) > 1 else name for prefix, name in pairs]
    return dict(zip(names, files, strict=True))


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
