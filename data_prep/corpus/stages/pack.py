"""Packs articles into rows by best fit, within a window of the most recent rows."""

import bisect
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from data_prep.corpus.stages.tokenize import Break, Encoded

WINDOW = 256
# A gap of up to this share of a row is left as padding, not filled with a stray sentence.
SLACK = 1 / 32

_SENTENCE = int(Break.SENTENCE)  # NumPy is slow to compare with an enum.

Gap = tuple[int, int]  # A row's free space and its number.


class Piece(NamedTuple):
    article: Encoded
    start: int
    end: int


def pack(articles: Iterable[Encoded], length: int, frame: int) -> Iterator[list[Piece]]:
    """Yields the pieces of each row. Each piece also needs `frame` special tokens.

    An article that fits a row is never cut. A longer one alternates: it starts a new row, then
    fills a gap in an earlier row if its next sentences fit that gap closely.
    """
    capacity, slack = length - frame, int(length * SLACK)
    rows: dict[int, list[Piece]] = {}  # The window, by number.
    rooms: dict[int, int] = {}  # Free space for one more piece, after its special tokens.
    gaps: list[Gap] = []  # Sorted. An article's own rows are added once it is packed.
    opened = 0
    for article in articles:
        size = len(article.tokens)
        sentence_ends = np.flatnonzero(article.breaks == _SENTENCE).tolist()
        start, may_fill, own = 0, False, []
        while start < size:
            at, end = len(gaps), size
            if size - start <= capacity:
                at = bisect.bisect_left(gaps, (size - start, 0))
            elif may_fill:
                at, end = _close_fit(gaps, sentence_ends, start, slack)
            may_fill = at == len(gaps)
            if may_fill:
                room, number, end = capacity, opened, _best_cut(article.breaks, start, capacity)
                rows[number], opened = [], opened + 1
            else:
                room, number = gaps.pop(at)
            rows[number].append(Piece(article, start, end))
            rooms[number] = room - (end - start + frame)
            own.append(number)
            start = end
            if len(rows) > WINDOW:
                oldest = opened - len(rows)
                gap = rooms.pop(oldest), oldest
                at = bisect.bisect_left(gaps, gap)
                if gaps[at : at + 1] == [gap]:
                    del gaps[at]
                yield rows.pop(oldest)
        for number in own:
            if rooms.get(number, 0) > 0:
                bisect.insort(gaps, (rooms[number], number))
    yield from rows.values()


def _best_cut(breaks: np.ndarray, start: int, room: int) -> int:
    """Returns the last of the best break positions within `room` tokens of `start`."""
    reach = breaks[start + 1 : start + room + 1]
    return start + len(reach) - int(reach[::-1].argmax())


def _close_fit(
    gaps: list[Gap], sentence_ends: list[int], start: int, slack: int
) -> tuple[int, int]:
    """Finds the widest gap that whole sentences fill within `slack`: its index, and their end."""
    at = len(gaps)
    while at and (room := gaps[at - 1][0]) > slack:
        end = sentence_ends[bisect.bisect_right(sentence_ends, start + room) - 1]
        if end - start >= room - slack:
            return bisect.bisect_left(gaps, (room, 0)), end
        at = bisect.bisect_left(gaps, (end - start + slack + 1, 0))
    return len(gaps), start
