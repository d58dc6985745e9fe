"""Packs examples of different lengths into rows of one length, with very little padding.

An example is a NamedTuple of arrays whose first axis is the token. Its `segments` are 1, or 0 for
padding. In a packed row, `segments` number the examples, so that each attends only to itself.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

SHORTEST_ROW = 64  # short texts share a row, and longer rows would waste attention
_SAMPLED_BATCHES = 200
_WORTH_COMPILING = 0.2  # the share of the batches that must fit in shorter rows


def arrange(lengths: Sequence[int], length: int) -> list[list[int]]:
    """Returns each row's example indices. Longest first, each joins the fullest row it fits."""
    rows: list[list[int]] = []
    with_room: list[list[list[int]]] = [[] for _ in range(length + 1)]
    for number in sorted(range(len(lengths)), key=lambda number: -lengths[number]):
        room = next((room for room in range(lengths[number], length) if with_room[room]), length)
        if room == length:
            rows.append([])
        row = rows[-1] if room == length else with_room[room].pop()
        row.append(number)
        with_room[room - lengths[number]].append(row)
    return rows


def join(examples: Sequence[Any], length: int) -> Any:
    """Concatenates examples into one row, padded with zeros."""

    def padded(*arrays: np.ndarray) -> np.ndarray:
        rest = length - sum(map(len, arrays)), *arrays[0].shape[1:]
        return np.concatenate([*arrays, np.zeros(rest, arrays[0].dtype)])

    numbered = (each._replace(segments=each.segments * n) for n, each in enumerate(examples, 1))
    return type(examples[0])(*map(padded, *numbered))


@dataclass(frozen=True)
class Packer:
    """Packs a training batch. Each new row count needs a compilation, so few counts are used."""

    length: int
    usual_rows: int
    shorter: "Packer | None" = None  # packs the batches that have no long example

    @classmethod
    def fitted(cls, lengths: np.ndarray, batch_size: int, length: int) -> "Packer":
        """Returns a packer with enough rows for 95% of the batches."""
        batches = np.random.default_rng(0).choice(lengths, (_SAMPLED_BATCHES, batch_size))
        needed = [len(arrange(batch, length)) for batch in batches.tolist()]
        return cls(length, math.ceil(np.quantile(needed, 0.95)))

    def with_shorter_rows(self, lengths: np.ndarray, batch_size: int) -> "Packer":
        """Adds rows of a quarter the length, and so on, so a few long examples slow few steps."""
        length = self.length // 4
        fits = lengths <= length
        if length < SHORTEST_ROW or fits.mean() ** batch_size < _WORTH_COMPILING:
            return self
        shorter = Packer.fitted(lengths[fits], batch_size, length)
        return replace(self, shorter=shorter.with_shorter_rows(lengths[fits], batch_size))

    @property
    def spare_rows(self) -> int:
        """A batch that does not fit in `usual_rows` grows by a multiple of this."""
        return math.ceil(self.usual_rows / 3)

    def __call__(self, examples: list[Any]) -> list[Any]:
        lengths = [len(each.segments) for each in examples]
        if self.shorter and max(lengths) <= self.shorter.length:
            return self.shorter(examples)
        places = arrange(lengths, self.length)
        rows = [join([examples[number] for number in row], self.length) for row in places]
        excess = len(rows) - self.usual_rows
        empty = type(rows[0])(*map(np.zeros_like, rows[0]))
        return rows + [empty] * (-excess if excess < 0 else -excess % self.spare_rows)
