"""Which tokens compete for a mask. Papers differ here, by five points of P@1 on T-REx."""

import importlib.util
import runpy
from pathlib import Path
from typing import NamedTuple

import numpy as np

from data_prep.errors import UserError
from data_prep.lines import numbered
from kgplm_jax.config import Ranking
from kgplm_jax.evaluation.questions import pieces
from kgplm_jax.pretrained import Pretrained


class Candidates(NamedTuple):
    """Each is a flag for every token of the vocabulary."""

    ordinary: np.ndarray  # for the pieces of a longer answer
    listed: np.ndarray  # in ranking.vocabulary; without one, all ordinary tokens
    whole_answers: np.ndarray  # for an answer of one piece

    @classmethod
    def of(cls, source: Pretrained, ranking: Ranking) -> "Candidates":
        listed = everything = ordinary(source)
        if ranking.vocabulary:
            listed = everything & _listed(source, Path(ranking.vocabulary).expanduser())
        if ranking.stop_words == "keep":
            return cls(everything, listed, listed)
        words = stop_words()
        return cls(everything, listed, listed & [text not in words for text in spellings(source)])


def ordinary(source: Pretrained) -> np.ndarray:
    return ~np.isin(np.arange(source.sizes.vocabulary), source.special_ids)


def spellings(source: Pretrained) -> list[str]:
    """Each token's text, without the space before it."""
    each = [[token] for token in range(source.sizes.vocabulary)]
    return [text.strip() for text in source.tokenizer.backend_tokenizer.decode_batch(each)]


def stop_words() -> set[str]:
    """spaCy's English list. Its module is run alone, since importing spaCy takes seconds."""
    package = importlib.util.find_spec("spacy")
    if package is None or package.origin is None:
        raise UserError("LAMA's protocol needs spaCy's stop words. Run pip install spacy.")
    return runpy.run_path(str(Path(package.origin).parent / "lang/en/stop_words.py"))["STOP_WORDS"]


def _listed(source: Pretrained, file: Path) -> np.ndarray:
    if not file.is_file():
        raise UserError(f"ranking.vocabulary: {file} is not a file. Give one with a word a line.")
    words = pieces(source.tokenizer, (" " + line.strip() for _, line in numbered(file)))
    tokens = [ids[0] for word, ids in words.items() if len(ids) == 1 and word.strip()]
    if not tokens:
        raise UserError(
            f"ranking.vocabulary: no line of {file} is one token of {source.name}. "
            "Give a file with a word a line."
        )
    return np.isin(np.arange(source.sizes.vocabulary), tokens)
