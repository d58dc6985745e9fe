"""Uses a Bloom filter to find the substrings of a text that may be names."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from data_prep.matching.rolling_hash import MAX_NAME_CHARACTERS, HashedTexts, Keys

_WHOLE, _PREFIX = 1, 2
_MIN_BITS, _MAX_BITS = 16, 30
_SLOTS_PER_NAME = 16


class Candidates(NamedTuple):
    """Possible names, sorted by start. For equal starts, the longest comes first."""

    starts: np.ndarray
    ends: np.ndarray
    keys: np.ndarray


def make(batches: Iterable[Keys], names: int) -> np.ndarray:
    """Builds a Bloom filter with one byte per slot. It passes every name, and a few other keys."""
    bits = min(max((names * _SLOTS_PER_NAME).bit_length(), _MIN_BITS), _MAX_BITS)
    name_filter = np.zeros(1 << bits, np.uint8)
    for whole, prefixes in batches:
        name_filter[_slots(whole, name_filter)] |= _WHOLE
        name_filter[_slots(prefixes, name_filter)] |= _PREFIX
    return name_filter


def candidates(hashed: HashedTexts, name_filter: np.ndarray) -> Candidates:
    """Starts at every word at once, and adds a word while the text is a prefix of some name."""
    starts, ends = hashed.edges()
    sizes = np.diff(starts.searchsorted(hashed.bounds))
    limits = np.minimum(hashed.bounds[1:].repeat(sizes), starts + MAX_NAME_CHARACTERS)
    reached = ends.searchsorted(starts, "right")
    found = [(starts[:0], ends[:0], np.zeros(0, np.uint64))]
    while len(starts):
        stops = ends[reached]
        keys = hashed.keys(starts, stops)
        flags = name_filter[_slots(keys, name_filter)]
        whole = np.flatnonzero((flags & _WHOLE).view(bool) & (stops <= limits))
        found.append((starts[whole], stops[whole], keys[whole]))
        # A text's last word has no end after it.
        growing = np.flatnonzero((flags >= _PREFIX) & (stops < limits))
        growing = growing[reached[growing] + 1 < len(ends)]
        starts, limits, reached = starts[growing], limits[growing], reached[growing] + 1
    starts, ends, keys = map(np.concatenate, zip(*reversed(found), strict=True))
    order = starts.argsort(kind="stable")
    return Candidates(starts[order], ends[order], keys[order])


def _slots(keys: np.ndarray, name_filter: np.ndarray) -> np.ndarray:
    return (keys >> np.uint64(65 - len(name_filter).bit_length())).view(np.int64)
