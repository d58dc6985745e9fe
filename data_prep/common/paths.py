"""Expands paths from the command line. Each may be a file, a folder or a glob."""

import atexit
import glob
import os
import re
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from data_prep.common import progress
from data_prep.common.errors import UserError, listed

PathLike = str | os.PathLike[str]

MAX_PIPE_BYTES = 4_000_000_000

_ENDING = re.compile(r"(\.[a-z]{3,6})?(\.gz|\.bz2|\.xz)?$", re.IGNORECASE)
_SUMMARIES = ("mean", "pooled")  # Reserved: results use these names for several datasets together.


def expand(patterns: PathLike | Iterable[PathLike], suffixes: Iterable[str]) -> list[Path]:
    """Returns the matching files without duplicates, in natural order (part2 before part10).

    `suffixes` filters the files in a folder, and the others are named on standard error. A file
    that is named directly is always included. A pipe is copied to a temporary file.
    """
    endings = tuple(suffixes)
    files: list[Path] = []
    for pattern in [patterns] if isinstance(patterns, str | os.PathLike) else patterns:
        found, others = search([pattern], endings)
        names = listed([shown(each.name) for each in others])
        if not found:
            plain = ", ".join(each for each in endings if each.count(".") == 1)
            raise UserError(
                f"{pattern} holds no file ending in {plain}, only {names}; name the files"
            )
        if others:
            progress.note(
                f"Of {shown(pattern)}, left out {len(others):,} with other endings: {names}"
            )
        files += found
    return _ordered(files)


def search(patterns: Iterable[PathLike], suffixes: Iterable[str]) -> tuple[list[Path], list[Path]]:
    """Returns the files that `expand` takes, and the other files in the folders."""
    endings = tuple(suffix.lower() for suffix in suffixes)
    taken = [each for pattern in patterns for each in _files(pattern, endings)]
    files = _ordered(file for file, is_taken in taken if is_taken)
    return files, _ordered({file for file, _ in taken} - set(files))


def shown(path: PathLike) -> str:
    """Returns a path as text that can be printed and saved, even if its name is not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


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


def _files(pattern: PathLike, endings: tuple[str, ...]) -> list[tuple[Path, bool]]:
    """Returns each file, and whether it is taken."""
    name = os.path.expanduser(pattern)
    matches = [name] if os.path.exists(name) else glob.glob(name, recursive=True)
    if not matches:
        raise UserError(f"{name or repr(name)}: no such file or folder; check the path")
    files = []
    for match in map(Path, matches):
        if match.is_dir():
            inside = (match / each for each in glob.glob("**", root_dir=match, recursive=True))
            files += [
                (file, file.is_file() and _is_taken(file.name, endings))
                for file in inside
                if not file.is_dir()
            ]
        elif match.is_char_device():
            raise UserError(f"{match} is a terminal or another device; give a file or a pipe")
        else:
            files.append((_copy_of_pipe(match) if match.is_fifo() else match, True))
    if not files:
        raise UserError(f"{name} holds no file; check the path")
    return files


def _is_taken(name: str, endings: tuple[str, ...]) -> bool:
    """Office keeps a lock file, `~$a.xlsx`, beside each file that is open."""
    return name.lower().endswith(endings) and not name.startswith("~$")


def _copy_of_pipe(pipe: Path) -> Path:
    """A pipe can be read only once, but readers look at a file's start before they read it."""
    folder = tempfile.mkdtemp(prefix="kgplm-pipe-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    copy = Path(folder, pipe.name)
    with pipe.open("rb") as source, copy.open("wb") as target:
        while block := source.read(1 << 20):
            target.write(block)
            if target.tell() > MAX_PIPE_BYTES:
                limit = f"over {MAX_PIPE_BYTES:,} bytes"
                raise UserError(f"{pipe} is a pipe that gives {limit}; save it to a file")
    return copy


def _ordered(files: Iterable[Path]) -> list[Path]:
    return sorted({file.resolve(): file for file in files}.values(), key=_natural_order)


def _natural_order(path: Path) -> tuple[list[int | str], Path]:
    parts = re.split(r"([0-9]+)", str(path))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path
