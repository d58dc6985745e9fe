"""The table of names from which K-Replace draws."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

MAX_BYTES = 256_000_000
UNTYPED = -1


class Table(NamedTuple):
    """N names in C classes, sorted by (class, entity). Every array is int32."""

    class_starts: np.ndarray  # [C + 1]; class c owns names class_starts[c]:class_starts[c + 1]
    entities: np.ndarray  # [N], ascending within a class
    mentions_before: np.ndarray  # [N + 1], running sum of mention counts, from 0
    piece_starts: np.ndarray  # [N + 1], into pieces
    pieces: np.ndarray  # [P] token ids


class NameClass(NamedTuple):
    """What a name and its replacement have in common."""

    type: int
    pieces: int
    spacing: int
    capitalised: bool


class Name(NamedTuple):
    """One way in which an entity is written."""

    name_class: NameClass
    entity: int
    pieces: tuple[int, ...]

    @classmethod
    def of(
        cls, entity: int, type: int, pieces: tuple[int, ...], spacing: int, capitalised: bool
    ) -> "Name":
        name_class = NameClass(type, len(pieces), spacing, capitalised and type == UNTYPED)
        return cls(name_class, entity, pieces)


class Replacements:
    """The table for the given mention counts, and each name's class in it."""

    def __init__(self, mentions: Mapping[Name, int], max_bytes: int = MAX_BYTES):
        names = sorted(_most_mentioned(mentions, max_bytes))
        self._classes: dict[NameClass, int] = {}
        starts: list[int] = []
        for index, name in enumerate(names):
            if name.name_class not in self._classes:
                self._classes[name.name_class] = len(starts)
                starts.append(index)
        counts = np.array([mentions[name] for name in names], np.int64)
        counts = -(-counts // (1 + counts.sum() // 2**30))  # Their sum has to fit an int32.
        self.table = Table(
            class_starts=np.array([*starts, len(names)], np.int32),
            entities=np.array([name.entity for name in names], np.int32),
            mentions_before=np.cumsum(np.append(0, counts), dtype=np.int32),
            piece_starts=np.cumsum([0, *(len(name.pieces) for name in names)], dtype=np.int32),
            pieces=np.array([piece for name in names for piece in name.pieces], np.int32),
        )

    def class_of(self, name: Name) -> int:
        """The class to draw from, or -1 if it holds no name of another entity."""
        number = self._classes.get(name.name_class)
        if number is None:
            return -1
        start, end = self.table.class_starts[number : number + 2]
        alone = self.table.entities[start] == name.entity == self.table.entities[end - 1]
        return -1 if alone else number


def _most_mentioned(mentions: Mapping[Name, int], max_bytes: int) -> list[Name]:
    kept: list[Name] = []
    classes: set[NameClass] = set()
    integers = 3  # The closing entry of each array of offsets.
    for name in sorted(mentions, key=mentions.__getitem__, reverse=True):
        integers += 3 + len(name.pieces) + (name.name_class not in classes)
        if 4 * integers > max_bytes:
            break
        kept.append(name)
        classes.add(name.name_class)
    return kept
