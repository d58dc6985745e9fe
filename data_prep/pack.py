"""Packing articles into rows: best fit, over a window of the latest rows."""

import bisect
import collections
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from data_prep.encode import Break, Encoded

WINDOW = 256
# A gap of up to this share of a row is left as padding, not filled with a stray sentence.
SLACK = 1 / 32


class Piece(NamedTuple):
    article: Encoded
    start: int
    end: int


@dataclass
class _OpenRow:
    room: int  # For the text of one more piece, its special tokens set aside.
    pieces: list[Piece] = field(default_factory=list)


def pack(articles: Iterable[Encoded], length: int, frame: int) -> Iterator[list[Piece]]:
    """The pieces of each row, given that a piece costs `frame` special tokens more.

    An article that fits a row is never cut. A longer one takes turns: it starts a new row, then
    fills an earlier row's gap if some run of sentences fits that closely.
    """
    capacity, slack = length - frame, int(length * SLACK)
    window: collections.deque[_OpenRow] = collections.deque()
    for article in articles:
        size = len(article.tokens)
        sentence_ends = np.flatnonzero(article.breaks == Break.SENTENCE).tolist()
        start, may_fill = 0, False
        while start < size:
            gaps = [r for r in window if r.room > 0 and r.pieces[-1].article is not article]
            row, end = None, size
            if size - start <= capacity:
                fitting = (row for row in gaps if row.room >= size - start)
                row = min(fitting, key=lambda row: row.room, default=None)
            elif may_fill:
                row, end = _close_fit(gaps, sentence_ends, start, slack)
            may_fill = row is None
            if row is None:
                row, end = _OpenRow(capacity), _best_cut(article.breaks, start, capacity)
                window.append(row)
            row.pieces.append(Piece(article, start, end))
            row.room -= end - start + frame
            start = end
            if len(window) > WINDOW:
                yield window.popleft().pieces
    yield from (row.pieces for row in window)


def _best_cut(breaks: np.ndarray, start: int, room: int) -> int:
    """The last of the best places within reach."""
    reach = breaks[start + 1 : start + room + 1]
    return start + len(reach) - int(reach[::-1].argmax())


def _close_fit(
    rows: list[_OpenRow], sentence_ends: list[int], start: int, slack: int
) -> tuple[_OpenRow | None, int]:
    """The roomiest row that whole sentences from `start` fill to within `slack`, and their end."""
    for row in sorted(rows, key=lambda row: -row.room):
        if row.room <= slack:
            break
        end = sentence_ends[bisect.bisect_right(sentence_ends, start + row.room) - 1]
        if end - start >= row.room - slack:
            return row, end
    return None, start
