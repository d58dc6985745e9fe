"""Packs passages into training rows. A row depends only on the seed and its own number."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from data_prep.common.tokenizer import for_plain_text
from data_prep.corpus import Row
from kgplm_jax.teaching.passages import MarkedSpan, Parts, Passage, text_of
from kgplm_jax.teaching.rewording import reword

LENGTH = 128
_DRAWS = 24  # passages drawn for one row; those that fit are used
_SHORTEST = 6  # a row with fewer free tokens is full
_GOLDEN = (5**0.5 - 1) / 2  # its multiples cover the interval from 0 to 1 evenly


class PassageRows:
    """An endless supply of rows, in which the passages do not attend to each other.

    A passage is drawn in proportion to its spans, or with `by_length`, to its length. It is
    reworded with the chance `reworded`. `len` is the number of rows that hold all passages once.
    """

    def __init__(
        self,
        passages: Sequence[Passage],
        tokenizer: Any,
        length: int,
        reworded: float,
        seed: int,
        by_length: bool = False,
        names: Mapping[MarkedSpan, tuple[list[int], int, int]] | None = None,
    ) -> None:
        self.passages, self.backend, self.length = passages, for_plain_text(tokenizer), length
        self.reworded, self.seed, self._names = reworded, seed, names or {}  # see `Replacements`
        sizes = np.array([each.length if by_length else len(each.spans) for each in passages])
        weights = np.cumsum(sizes * [each.emphasis for each in passages])
        self._bounds = weights / weights[-1]
        self._offsets = np.random.default_rng(seed).random(_DRAWS)
        self._tokens = sum(each.length for each, size in zip(passages, sizes, strict=True) if size)

    def __len__(self) -> int:
        return math.ceil(self._tokens / self.length)

    def draw(self, index: int) -> Row:
        random = np.random.default_rng([self.seed, index])
        row = Row(*np.zeros((2, self.length), np.int32), *np.full((3, self.length), -1, np.int32))
        for number in self._bounds.searchsorted((self._offsets + index * _GOLDEN) % 1, "right"):
            passage = self.passages[number]
            parts = reword(passage, random) if random.random() < self.reworded else passage.parts
            self._append(row, parts)
            if row.segments[-_SHORTEST]:
                break
        return row

    def _append(self, row: Row, parts: Parts) -> None:
        """Adds the parts as a new segment if they fit. A row's first segment is cut to fit."""
        encoded = self.backend.encode(text_of(parts))
        ids, used = encoded.ids, np.count_nonzero(row.segments)
        if len(ids) > self.length - used:
            if used:
                return
            ids = [*ids[: self.length - 1], ids[-1]]
        row.tokens[used : used + len(ids)] = ids
        row.segments[used : used + len(ids)] = row.segments.max() + 1
        starts, ends = np.array(encoded.offsets[: len(ids) - 1]).T
        end = 0
        for part in parts:
            start, end = end, end + len(text_of([part]))
            places = used + np.flatnonzero((starts < end) & (ends > start))
            if isinstance(part, MarkedSpan) and len(places) and (row.span_ids[places] < 0).all():
                row.span_ids[places] = number = row.span_ids.max() + 1
                tokens, row.span_entities[number], its_class = self._names.get(part, ([], -1, -1))
                # A replacement must have as many tokens as the span has here.
                if row.tokens[places].tolist() == tokens:
                    row.span_classes[number] = its_class
