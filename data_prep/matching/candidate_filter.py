"""Finding the stretches of text that may be names."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from data_prep.matching.rolling_hash import MAX_NAME_CHARACTERS, HashedTexts, Keys

_WHOLE, _BEGINNING = 1, 2
_MIN_BITS, _MAX_BITS = 16, 30
_SLOTS_A_NAME = 16


class Candidates(NamedTuple):
    """In the order of their starts, and the longest first."""

    starts: np.ndarray
    ends: np.ndarray
    keys: np.ndarray


def make(batches: Iterable[Keys], names: int) -> np.ndarray:
    """A Bloom filter, of a byte a slot. It lets a few other keys through, and stops no name."""
    bits = min(max((names * _SLOTS_A_NAME).bit_length(), _MIN_BITS), _MAX_BITS)
    sieve = np.zeros(1 << bits, np.uint8)
    for whole, beginnings in batches:
        sieve[_slots(whole, sieve)] |= _WHOLE
        sieve[_slots(beginnings, sieve)] |= _BEGINNING
    return sieve


def candidates(letters: HashedTexts, sieve: np.ndarray) -> Candidates:
    """Every word is tried at once, and grows by a word for as long as some name begins so."""
    starts, ends = letters.edges()
    sizes = np.diff(starts.searchsorted(letters.bounds))
    limits = np.minimum(letters.bounds[1:].repeat(sizes), starts + MAX_NAME_CHARACTERS)
    reached = ends.searchsorted(starts, "right")
    found = [(starts[:0], ends[:0], np.zeros(0, np.uint64))]
    while len(starts):
        stops = ends[reached]
        keys = letters.keys(starts, stops)
        flags = sieve[_slots(keys, sieve)]
        whole = np.flatnonzero((flags & _WHOLE).view(bool) & (stops <= limits))
        found.append((starts[whole], stops[whole], keys[whole]))
        # A text's last word has no end after it.
        growing = np.flatnonzero((flags >= _BEGINNING) & (stops < limits))
        growing = growing[reached[growing] + 1 < len(ends)]
        starts, limits, reached = starts[growing], limits[growing], reached[growing] + 1
    starts, ends, keys = map(np.concatenate, zip(*reversed(found), strict=True))
    order = starts.argsort(kind="stable")
    return Candidates(starts[order], ends[order], keys[order])


def _slots(keys: np.ndarray, sieve: np.ndarray) -> np.ndarray:
    return (keys >> np.uint64(65 - len(sieve).bit_length())).view(np.int64)
