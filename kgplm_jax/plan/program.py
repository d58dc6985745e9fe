"""Reads the collectives and the memory traffic from a compiled program's HLO text."""

import math
import re
from typing import NamedTuple

_COLLECTIVE = re.compile(
    r" = (.+?) (all-gather|all-reduce|reduce-scatter|all-to-all|collective-permute)(-start)?\("
)
_ARRAY = re.compile(r"\b(?:pred|[a-z]+(\d+))\[([\d,]*)\]")
_INTEGERS = re.compile(r"\b[su]\d+\[")
_COMPUTATION = re.compile(r"^(ENTRY )?(%\S+) .*\{\n((?:.+\n)*?)\}$", re.MULTILINE)
_INSTRUCTION = re.compile(r"(%\S+) = (.+?) ([a-z-]+)\((.*?)\)(.*)")
_NO_KERNEL = {"bitcast", "constant", "get-tuple-element", "opt-barrier", "parameter", "tuple"}


class Collective(NamedTuple):
    kind: str
    shape: tuple[int, ...]  # the result's shape on one device
    bytes: int


def collectives(program: str) -> list[Collective]:
    """Returns one entry per array that devices exchange. A collective in a loop counts once."""
    found = []
    for results, kind, asynchronous in _COLLECTIVE.findall(program):
        arrays = _arrays(results)
        if asynchronous and kind != "all-reduce":
            # These list their operands before their results, and may add scalars of their own.
            arrays = [each for each in arrays if each[0]]
            arrays = arrays[len(arrays) // 2 :]
        found += [Collective(kind, *array) for array in arrays]
    return found


def moved_bytes(program: str) -> int:
    """Estimates a GPU program's memory traffic, if each kernel touches each of its arrays once.

    Integer arrays are left out: the large ones are tables, of which a kernel reads a few entries.
    """
    found = _COMPUTATION.findall(program)
    bodies = {"ENTRY" if entry else name: body for entry, name, body in found}

    def traffic(computation: str) -> int:
        sizes, total = {}, 0
        for name, result, kind, operands, rest in _INSTRUCTION.findall(bodies[computation]):
            sizes[name] = sum(size for _, size in _arrays(_INTEGERS.sub("", result)))
            if loop := kind == "while" and re.search(r"body=(%[\w.-]+)", rest):
                trips = re.search(r'"known_trip_count":\{"n":"(\d+)"', rest)
                total += traffic(loop[1]) * (int(trips[1]) if trips else 1)
            elif kind not in _NO_KERNEL and not kind.endswith("-done"):
                read = set(re.findall(r"%[\w.-]+", operands))
                total += sizes[name] + sum(sizes[operand] for operand in read)
        return total

    return traffic("ENTRY")


def _arrays(text: str) -> list[tuple[tuple[int, ...], int]]:
    shapes = [
        (tuple(int(size) for size in sizes.split(",") if size), int(bits or 8))
        for bits, sizes in _ARRAY.findall(text)
    ]
    return [(shape, math.prod(shape) * bits // 8) for shape, bits in shapes]
