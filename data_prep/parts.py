"""Between passes, the corpus lies on disk in parts of about a megabyte of text."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

PART_CHARACTERS = 1_000_000

T = TypeVar("T")


def divide(
    items: Iterable[T], size: Callable[[T], int], folder: Path
) -> Iterator[tuple[Path, list[T]]]:
    """Groups of consecutive items, each with the file that it is to be saved in."""
    group: list[T] = []
    number = total = 0
    for item in items:
        group.append(item)
        total += size(item)
        if total >= PART_CHARACTERS:
            yield folder / f"{number}.part", group
            group, number, total = [], number + 1, 0
    if group:
        yield folder / f"{number}.part", group


def save(part: Path, items: list[Any]) -> Path:
    part.write_bytes(pickle.dumps(items, pickle.HIGHEST_PROTOCOL))
    return part


def load(part: Path) -> list[Any]:
    return pickle.loads(part.read_bytes())
