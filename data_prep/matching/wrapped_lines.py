"""Finds names in text that has wrapped lines or extra spaces between words."""

import re
from collections.abc import Sequence

import numpy as np

from data_prep.common import arrays
from data_prep.matching import candidate_filter
from data_prep.matching.rolling_hash import HashedTexts

_GAP = re.compile(r"\s(?:\s++|(?<! ))")  # Any whitespace except a single space.


def candidates(texts: Sequence[str], names: np.ndarray) -> candidate_filter.Candidates:
    """Finds candidates, reading all whitespace except a blank line as one space."""
    bounds = arrays.bounds(map(len, texts))
    is_kept = np.ones(bounds[-1], bool)

    def unwrapped(text: str, at: int) -> str:
        def close(gap: re.Match[str]) -> str:
            is_kept[at + gap.start() + 1 : at + gap.end()] = False
            return " " if gap[0].count("\n") < 2 else "\n"

        return _GAP.sub(close, text)

    hashed = HashedTexts(list(map(unwrapped, texts, bounds.tolist())))
    starts, ends, keys = candidate_filter.candidates(hashed, names)
    places = np.flatnonzero(is_kept)
    return candidate_filter.Candidates(places[starts], places[ends - 1] + 1, keys)
