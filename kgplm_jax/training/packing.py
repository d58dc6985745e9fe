"""Packs examples of different lengths into rows of one length, with very little padding.

An example is a NamedTuple of arrays whose first axis is the token. Its `segments` are 1, or 0 for
padding. In a packed row, `segments` number the examples, so that each attends only to itself.
"""

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

SHORTEST_ROW = 64  # short texts share a row, and longer rows would waste attention
_SAMPLED_BATCHES = 200
_WORTH_COMPILING = 0.2  # the share of the batches that must fit in shorter rows


def power_of_two(at_least: int) -> int:
    return 1 << (at_least - 1).bit_length()


def row_length(longest: int, most: int) -> int:
    """Rounds a length up to a power of two, because each new length needs a compilation."""
    return min(max(SHORTEST_ROW, power_of_two(longest)), most)


def arrange(lengths: Sequence[int], length: int) -> list[list[int]]:
    """Returns each row's example indices. Longest first, each joins the fullest row it fits."""
    rows: list[list[int]] = []
    with_room: dict[int, list[list[int]]] = {}  # the rows, by their free tokens
    rooms = [length]  # the keys of `with_room` in order, and that of a new row
    for number in sorted(range(len(lengths)), key=lambda number: -lengths[number]):
        room = rooms[at := bisect.bisect_left(rooms, lengths[number])]
        if room == length:
            rows.append(row := [])
        else:
            row = with_room[room].pop()
            if not with_room[room]:
                del with_room[room], rooms[at]
        row.append(number)
        if (left := room - lengths[number]) not in with_room and left < length:
            bisect.insort(rooms, left)
        with_room.setdefault(left, []).append(row)
    return rows


def join(examples: Sequence[Any], places: list[list[int]], length: int) -> Any:
    """Returns a batch, padded with zeros. `places` has the examples of each row, by index."""
    ordered = [examples[number] for row in places for number in row]
    sizes = np.array([len(each.segments) for each in ordered])
    rows, numbers = np.array([(r, n) for r, row in enumerate(places) for n in range(len(row))]).T
    is_real = np.arange(length) < np.bincount(rows, sizes, len(places))[:, None]

    def padded(*arrays: np.ndarray) -> np.ndarray:
        batch = np.zeros((*is_real.shape, *arrays[0].shape[1:]), arrays[0].dtype)
        batch[is_real] = np.concatenate(arrays)
        return batch

    batch = type(ordered[0])(*map(padded, *ordered))
    batch.segments[is_real] = (batch.segments[is_real].T * np.repeat(numbers + 1, sizes)).T
    return batch


@dataclass(frozen=True)
class Packer:
    """Packs a training batch. Each new row count needs a compilation, so few counts are used."""

    length: int
    usual_rows: int
    one_shape: bool = False
    shorter: "Packer | None" = None  # packs the batches that have no long example

    @classmethod
    def fitted(
        cls, lengths: np.ndarray, batch_size: int, length: int, one_shape: bool = False
    ) -> "Packer":
        """Returns a packer with enough rows for 95% of the batches, or with `one_shape` for all.

        All is not certain: a batch that packs far worse than any of a sample still grows.
        """
        batches = np.random.default_rng(0).choice(lengths, (_SAMPLED_BATCHES, batch_size))
        needed = [len(arrange(batch, length)) for batch in batches.tolist()]
        usual = cls(length, math.ceil(np.quantile(needed, 0.95)))
        if not one_shape:
            return usual
        return cls(length, min(max(needed) + usual.spare_rows, batch_size), one_shape)

    def with_shorter_rows(self, lengths: np.ndarray, batch_size: int) -> "Packer":
        """Adds rows of a quarter the length, and so on, so a few long examples slow few steps."""
        length = self.length // 4
        fits = lengths <= length
        if self.one_shape or length < SHORTEST_ROW or fits.mean() ** batch_size < _WORTH_COMPILING:
            return self
        shorter = Packer.fitted(lengths[fits], batch_size, length)
        return replace(self, shorter=shorter.with_shorter_rows(lengths[fits], batch_size))

    @property
    def spare_rows(self) -> int:
        """A batch that does not fit in `usual_rows` grows by a multiple of this."""
        return math.ceil(self.usual_rows / 3)

    def __call__(self, examples: list[Any]) -> Any:
        lengths = [len(each.segments) for each in examples]
        if self.shorter and max(lengths) <= self.shorter.length:
            return self.shorter(examples)
        places = arrange(lengths, self.length)
        excess = len(places) - self.usual_rows
        empty_rows = -excess if excess < 0 else -excess % self.spare_rows
        return join(examples, places + [[]] * empty_rows, self.length)
