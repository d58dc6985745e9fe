"""What a compiled program asks of each device."""

import math
import re
from typing import NamedTuple

_COLLECTIVE = re.compile(
    r" = (.+?) (all-gather|all-reduce|reduce-scatter|all-to-all|collective-permute)(-start)?\("
)
_ARRAY = re.compile(r"\b(?:pred|[a-z]+(\d+))\[([\d,]*)\]")


class Collective(NamedTuple):
    kind: str
    shape: tuple[int, ...]  # of its result on one device
    bytes: int


def collectives(program: str) -> list[Collective]:
    """One for each array that is exchanged in the HLO text. One within a loop counts once."""
    found = []
    for results, kind, asynchronous in _COLLECTIVE.findall(program):
        arrays = _arrays(results)
        if asynchronous and kind != "all-reduce":
            # These list their operands before their results, and may add scalars of their own.
            arrays = [each for each in arrays if each[0]]
            arrays = arrays[len(arrays) // 2 :]
        found += [Collective(kind, *array) for array in arrays]
    return found


def _arrays(text: str) -> list[tuple[tuple[int, ...], int]]:
    shapes = [
        (tuple(int(size) for size in sizes.split(",") if size), int(bits or 8))
        for bits, sizes in _ARRAY.findall(text)
    ]
    return [(shape, math.prod(shape) * bits // 8) for shape, bits in shapes]
