"""Stores spans as arrays, and chooses among overlapping spans."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from data_prep.documents.document import SOURCES
from data_prep.matching.rolling_hash import HashedTexts


class Spans(NamedTuple):
    """Character ranges in a `HashedTexts`. Each has an entity record: an entity and its types."""

    starts: np.ndarray
    ends: np.ndarray
    record_ids: np.ndarray
    sources: np.ndarray  # Indices into SOURCES.

    @classmethod
    def of(cls, starts: np.ndarray, ends: np.ndarray, record_ids: np.ndarray, source: str) -> Self:
        return cls(starts, ends, record_ids, np.full(len(starts), SOURCES.index(source)))

    def take(self, which: np.ndarray | slice) -> "Spans":
        return Spans(*(column[which] for column in self))


class Marked(NamedTuple):
    """The articles of a chunk, with their spans."""

    hashed: HashedTexts
    identities: list[str]  # The hash of this string decides each article's split.
    steps: dict[str, Spans]  # The last step's spans are stored. The others are only counted.
    # In each article, if they are known. No sentence crosses one.
    block_starts: Sequence[Sequence[int]] = ()


def choose(fixed: Spans, matches: Spans) -> Spans:
    """Returns all fixed spans, and the leftmost-longest matches that do not overlap them.

    Both inputs are sorted by start. Among matches with the same start, the longest comes first.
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
