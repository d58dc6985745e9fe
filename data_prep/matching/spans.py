"""Spans as columns, and the choice among those that overlap."""

from typing import NamedTuple

import numpy as np

from data_prep.articles import SOURCES
from data_prep.matching.rolling_hash import HashedTexts


class Spans(NamedTuple):
    """Places in a `Letters`. A meaning is a row of the index: an entity and its types."""

    starts: np.ndarray
    ends: np.ndarray
    meanings: np.ndarray
    sources: np.ndarray  # Indices into SOURCES.

    @classmethod
    def of(cls, starts: np.ndarray, ends: np.ndarray, meanings: np.ndarray, source: str) -> "Spans":
        return cls(starts, ends, meanings, np.full(len(starts), SOURCES.index(source)))

    def take(self, which: np.ndarray | slice) -> "Spans":
        return Spans(*(column[which] for column in self))


class Marked(NamedTuple):
    """The articles of a part, with their spans."""

    letters: HashedTexts
    identities: list[str]  # What decides each article's split.
    steps: dict[str, Spans]  # The corpus gets the last's spans. Of the others only places count.


def choose(fixed: Spans, matches: Spans) -> Spans:
    """The fixed spans, which always win, and the leftmost-longest matches around them.

    Both are in the order of their starts, and of matches that share one the longest is first.
    """
    following = np.append(fixed.starts, np.iinfo(np.int64).max)
    is_free = following[fixed.ends.searchsorted(matches.starts, "right")] >= matches.ends
    free = np.flatnonzero(is_free)
    successors = matches.starts[free].searchsorted(matches.ends[free]).tolist()
    chosen, at = [], 0
    while at < len(successors):
        chosen.append(at)
        at = successors[at]
    both = Spans(*map(np.concatenate, zip(fixed, matches.take(free[chosen]), strict=True)))
    return both.take(both.starts.argsort(kind="stable"))
