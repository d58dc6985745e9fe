"""Writing files and folders atomically, and locking a folder against a second process."""

import contextlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import filelock

from data_prep.common.errors import UserError


@contextlib.contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yields a temporary path to write to, and renames it to `path` on success."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def atomic_folder(folder: Path, suffix: str = "partial") -> Iterator[Path]:
    """Yields an empty temporary folder, and moves its files to `folder` on success.

    Processes that may write the same folder at the same time each need their own `suffix`.
    """
    partial = folder.with_name(f".{folder.name}.{suffix}")
    shutil.rmtree(partial, ignore_errors=True)  # left by a process that was killed
    partial.mkdir(parents=True)
    try:
        yield partial
        move_files(partial, folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def move_files(source: Path, target: Path, last: str = "") -> None:
    """Renames `source` to `target`, or merges it into a `target` that exists.

    A merge keeps the target's other files, and moves the file named `last` after all others.
    """
    if not target.exists():
        with contextlib.suppress(OSError):  # another process has just made it
            source.rename(target)
            return
    for file in sorted(filter(Path.is_file, source.rglob("*")), key=lambda f: f == source / last):
        moved = target / file.relative_to(source)
        moved.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(file, moved)
    shutil.rmtree(source)


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False) + "\n")


def write_jsonl(path: Path, records: Iterable[Any]) -> None:
    write_text(path, "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in records))


def lock(file: Path, message: str) -> contextlib.AbstractContextManager[Any]:
    """Locks `file` at once. If another process holds the lock, raises UserError with `message`."""
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        return filelock.FileLock(file).acquire(blocking=False)
    except filelock.Timeout:
        raise UserError(message) from None
