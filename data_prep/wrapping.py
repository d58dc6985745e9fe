"""Finding names in text whose lines were wrapped, or whose words stand further apart."""

import re

import numpy as np

from data_prep import sieve
from data_prep.letters import Letters

_GAP = re.compile(r"\s(?:\s++|(?<! ))")  # Any but a single space.


def candidates(letters: Letters, names: np.ndarray) -> sieve.Candidates:
    """As `sieve.candidates`, with every gap but a blank line read as one space."""
    is_kept = np.ones(len(letters.codes), bool)

    def unwrapped(text: str, at: int) -> str:
        def close(gap: re.Match[str]) -> str:
            is_kept[at + gap.start() + 1 : at + gap.end()] = False
            return " " if gap[0].count("\n") < 2 else "\n"

        return _GAP.sub(close, text)

    texts = list(map(unwrapped, letters.texts, letters.bounds.tolist()))
    starts, ends, keys = sieve.candidates(Letters(texts), names)
    places = np.flatnonzero(is_kept)
    return sieve.Candidates(places[starts], places[ends - 1] + 1, keys)
