"""The tokens that may fill a mask. Papers differ here, which moves T-REx P@1 by five points."""

import importlib.metadata
import runpy
from pathlib import Path
from typing import NamedTuple

import numpy as np

from data_prep.common.errors import UserError
from data_prep.common.lines import numbered
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference.masked_texts import token_ids
from kgplm_jax.probing.settings import RankingConfig

_STOP_WORDS = "sklearn/feature_extraction/_stop_words.py"


class CandidateTokens(NamedTuple):
    """Three boolean masks over the vocabulary."""

    ordinary: np.ndarray  # candidates for each token of a multi-token answer
    listed: np.ndarray  # the tokens in ranking.vocabulary, or all ordinary ones if it is unset
    whole_answers: np.ndarray  # candidates for a single-token answer

    @classmethod
    def of(cls, source: Pretrained, ranking: RankingConfig) -> "CandidateTokens":
        listed = everything = source.is_ordinary
        if ranking.vocabulary:
            listed = everything & _listed(source, Path(ranking.vocabulary).expanduser())
        if ranking.stop_words == "keep":
            return cls(everything, listed, listed)
        words = stop_words()
        return cls(everything, listed, listed & [text not in words for text in spellings(source)])


def spellings(source: Pretrained) -> list[str]:
    """Returns the text of every token in the vocabulary, without surrounding spaces."""
    each = [[token] for token in range(source.sizes.vocabulary)]
    return [text.strip() for text in source.tokenizer.backend_tokenizer.decode_batch(each)]


def stop_words() -> frozenset[str]:
    """Returns the 326 English stop words of spaCy 3, which LAMA's protocol uses.

    They are scikit-learn's list with a few changes, so spaCy need not be installed.
    """
    # Importing scikit-learn would take longer than probing a hundred facts.
    file = importlib.metadata.distribution("scikit-learn").locate_file(_STOP_WORDS)
    listed = runpy.run_path(str(file))["ENGLISH_STOP_WORDS"]
    removed = (
        "amoungst bill cant co con couldnt cry de describe detail eg etc fill find fire found "
        "hasnt ie inc interest ltd mill sincere system thick thin un"
    )
    added = "ca did does doing just make quite really regarding say unless used using various"
    contractions = ["'d 'll 'm 're 's 've n't".replace("'", mark) for mark in "'‘’"]
    return listed - set(removed.split()) | set(" ".join([added, *contractions]).split())


def _listed(source: Pretrained, file: Path) -> np.ndarray:
    if not file.is_file():
        raise UserError(f"ranking.vocabulary: {file} is not a file. List one word per line in it.")
    words = token_ids(source.tokenizer, (" " + line.strip() for _, line in numbered(file)))
    tokens = [ids[0] for word, ids in words.items() if len(ids) == 1 and word.strip()]
    if not tokens:
        raise UserError(
            f"ranking.vocabulary: no line of {file} is one token of {source.name}. "
            "Give a file with one word per line."
        )
    return np.isin(np.arange(source.sizes.vocabulary), tokens)
