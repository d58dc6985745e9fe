"""Finding names in text whose lines were wrapped, or whose words stand further apart."""

import re

import numpy as np

from data_prep.matching import candidate_filter
from data_prep.matching.rolling_hash import HashedTexts

_GAP = re.compile(r"\s(?:\s++|(?<! ))")  # Any but a single space.


def candidates(letters: HashedTexts, names: np.ndarray) -> candidate_filter.Candidates:
    """As `sieve.candidates`, with every gap but a blank line read as one space."""
    is_kept = np.ones(len(letters.codes), bool)

    def unwrapped(text: str, at: int) -> str:
        def close(gap: re.Match[str]) -> str:
            is_kept[at + gap.start() + 1 : at + gap.end()] = False
            return " " if gap[0].count("\n") < 2 else "\n"

        return _GAP.sub(close, text)

    texts = list(map(unwrapped, letters.texts, letters.bounds.tolist()))
    starts, ends, keys = candidate_filter.candidates(HashedTexts(texts), names)
    places = np.flatnonzero(is_kept)
    return candidate_filter.Candidates(places[starts], places[ends - 1] + 1, keys)
