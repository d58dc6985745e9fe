"""Joins texts into one array, so that the 64-bit hash (key) of any substring takes constant time.

Names are always compared by key. All names of a Wikipedia are therefore plain arrays, which the
workers share by memory mapping. A string-matching automaton would have to be built in each worker.
"""

import functools
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from data_prep.common import arrays
from data_prep.matching import particles
from data_prep.matching.stop_words import is_matchable

MAX_NAME_CHARACTERS = 255  # As for Wikipedia's titles.
NO_KEY = 0  # The key of a name that is never matched.

_NAMES_PER_BATCH = 100_000
_BASE = 0x9E3779B97F4A7C15  # Odd, so that it has an inverse modulo 2**64.
_OTHER, _SPACE, _IN_WORD = range(3)
# These scripts have no spaces between words, so a name may start or end at any character.
_UNSPACED = ("CJK", "HIRAGANA", "THAI", "LAO", "KHMER", "MYANMAR")


class HashedTexts:
    def __init__(self, texts: Sequence[str]):
        self.texts = texts
        self.bounds = arrays.bounds(map(len, texts))
        joined = "".join(texts).replace("\xa0", " ")
        self.codes = np.frombuffer(joined.encode("utf-32-le"), np.uint32)
        powers, self._inverses = _powers(max(len(joined), 1 << 16).bit_length())
        self._sums = np.zeros(len(joined) + 1, np.uint64)
        np.multiply(self.codes + 1, powers[1 : len(joined) + 1], out=self._sums[1:])
        self._sums.cumsum(out=self._sums)

    def keys(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Returns a polynomial hash of each substring, which does not depend on its position."""
        return (self._sums[ends] - self._sums[starts]) * self._inverses[starts]

    def edges(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns the word boundaries: the positions where a name may start, and may end."""
        kinds = np.zeros(self.codes.max(initial=127) + 1, np.uint8)
        present = np.unique(self.codes[self.codes > 127]).tolist()
        kinds[[*range(128), *present]] = list(map(_kind, [*range(128), *present]))
        kind = kinds.take(self.codes)
        filled, free = kind != _SPACE, kind != _IN_WORD
        is_edge = np.zeros((2, len(kind) + 1), bool)
        is_edge[0, 1:], is_edge[1, :-1] = free, free
        if (unspaced := [code for code in present if _is_unspaced(code)]) != []:
            at = np.isin(self.codes, unspaced)
            is_edge[0, :-1] |= at
            is_edge[1, 1:] |= at
        if any(code in particles.PREFIXED_LETTERS for code in present):
            is_edge[0, self._positions(particles.name_starts)] = True
        if any(code in particles.SYLLABLES for code in present):
            is_edge[1, self._positions(particles.name_ends)] = True
        is_edge[:, self.bounds] = True
        return np.flatnonzero(is_edge[0, :-1] & filled), np.flatnonzero(is_edge[1, 1:] & filled) + 1

    def _positions(self, find: Callable[[str], list[int]]) -> list[int]:
        texts = zip(self.texts, self.bounds.tolist(), strict=False)
        return [start + at for text, start in texts for at in find(text)]


class Keys(NamedTuple):
    """The hashes of a list of names, and of their prefixes."""

    whole: np.ndarray  # One for each name.
    prefixes: np.ndarray  # `New` and `New York` for `New York City`, in any order.


def name_keys(names: Sequence[str], language: str) -> Keys:
    hashed = HashedTexts(
        [n if len(n) <= MAX_NAME_CHARACTERS and is_matchable(n, language) else "" for n in names]
    )
    _, ends = hashed.edges()
    # With what follows it in a text, any Korean syllable of a name may look like a particle.
    is_korean = (hashed.codes >= particles.SYLLABLES.start) & (
        hashed.codes < particles.SYLLABLES.stop
    )
    ends = np.append(ends, np.flatnonzero(is_korean[1:]) + 1)
    owners = arrays.row_of(ends - 1, hashed.bounds)
    inside = ends < hashed.bounds[owners + 1]
    return Keys(
        hashed.keys(hashed.bounds[:-1], hashed.bounds[1:]),
        hashed.keys(hashed.bounds[owners[inside]], ends[inside]),
    )


def batched_name_keys(names: pa.Array | pa.ChunkedArray, language: str) -> Iterator[Keys]:
    for at in range(0, len(names) + 1, _NAMES_PER_BATCH):
        yield name_keys(names[at : at + _NAMES_PER_BATCH].to_pylist(), language)


@functools.lru_cache(maxsize=4)
def _powers(bits: int) -> tuple[np.ndarray, np.ndarray]:
    def of(base: int) -> np.ndarray:
        powers = np.full(1 << bits, base, np.uint64)
        powers[0] = 1
        return powers.cumprod(out=powers)

    return of(_BASE), of(pow(_BASE, -1, 2**64))


@functools.cache
def _kind(code: int) -> int:
    character = chr(code)
    if character.isspace():
        return _SPACE
    in_word = character == "_" or unicodedata.category(character)[0] in "LNM"
    return _IN_WORD if in_word and not _is_unspaced(code) else _OTHER


@functools.cache
def _is_unspaced(code: int) -> bool:
    return chr(code).isalpha() and unicodedata.name(chr(code), "").startswith(_UNSPACED)
