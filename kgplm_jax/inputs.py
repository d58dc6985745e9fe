"""Finds the model and the data that a job's settings name, and checks that they fit together."""

import contextlib
import itertools
import math
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from data_prep.common import tokenizer
from data_prep.common.errors import UserError, typed_as
from data_prep.corpus import Corpus
from data_prep.corpus.replacements import Table
from kgplm_jax.huggingface.family import ENCODER
from kgplm_jax.huggingface.pretrained import Pretrained

_USUAL_UNKNOWN = 0.05


@dataclass(frozen=True)
class TrainingSet:
    """The model and the size of the data: all that compiling a training step needs."""

    source: Pretrained
    examples: int  # the number of examples, or of rows in a corpus
    lengths: np.ndarray  # each example's length in tokens, or one length for all
    corpus: Corpus | None = None
    table: Table | None = None  # the names for K-Replace, if there is no corpus

    @classmethod
    def assumed(cls, source: Pretrained, tokens: float, length: int) -> "TrainingSet":
        return cls(source, math.ceil(tokens / length), np.array([length]))

    @classmethod
    def of_corpus(
        cls, source: Pretrained, corpus: Corpus | None, tokens: float | None = None
    ) -> "TrainingSet":
        if corpus is None:
            return cls.assumed(source, tokens or 0, source.sizes.max_length)
        check_corpus(source, corpus)
        return cls(source, corpus.manifest.rows["train"], np.array([corpus.length]), corpus)


def required(config: Any, key: str, example: str) -> str:
    """Returns the value of a key such as `data.path`, and refuses an empty one."""
    if not (value := operator.attrgetter(key)(config)):
        raise UserError(f"{key} is not set. Add --config.{key}={example}.")
    return value


def naming_data_keys() -> contextlib.AbstractContextManager[None]:
    """Makes messages about documents name a job's keys, and not the flags of `data_prep`."""
    keys = "names", "text_column", "ignore_case", "auto_spans", "language"
    return typed_as({f"--{key.replace('_', '-')}": f"--config.data.{key}" for key in keys})


def model(config: Any, kind: str | None = ENCODER) -> Pretrained:
    return Pretrained.find(required(config, "model.name", "RUN/export"), kind)


def corpora(config: Any) -> tuple[Corpus, Corpus | None]:
    """Returns the training corpus, and the corpus in `data.eval_path` if that is set."""
    corpus = Corpus(required(config, "data.path", "CORPUS"))
    return corpus, Corpus(config.data.eval_path) if config.data.eval_path else None


def check_tokenizer(source: Pretrained, corpus: Corpus | None) -> None:
    if corpus and corpus.tokenizer_fingerprint != tokenizer.fingerprint(source.tokenizer):
        raise UserError(
            f"The tokenizer of the corpus {corpus.path} does not fit model.name={source.name}. "
            f"Build the corpus again with --tokenizer {source.name}."
        )


def check_corpus(source: Pretrained, corpus: Corpus | None) -> None:
    """Refuses a corpus whose tokenizer differs from the model's, or whose rows are too long."""
    check_tokenizer(source, corpus)
    if corpus and corpus.length > source.sizes.max_length:
        raise UserError(
            f"The corpus {corpus.path} has rows of {corpus.length} tokens, too long for "
            f"model.name={source.name}. Build it again with --length {source.sizes.max_length}."
        )


class UnknownTokens(NamedTuple):
    """The share of a text that a model's vocabulary cannot spell."""

    share: float
    source: Pretrained

    def __str__(self) -> str:
        return (
            f"{self.share:.0%} of the text becomes {self.source.tokenizer.unk_token} with "
            f"{self.source.name}. Give a model.name that was trained on the text's language."
        )

    def warning(self) -> list[str]:
        return [f"warning: {self}"] * (self.share > _USUAL_UNKNOWN)


def unknown_tokens(source: Pretrained, texts: Iterable[Sequence[int]]) -> UnknownTokens:
    """Counts in the first texts only."""
    tokens = np.fromiter(itertools.islice(itertools.chain.from_iterable(texts), 50_000), int)
    unknown = int((tokens == source.tokenizer.unk_token_id).sum())
    return UnknownTokens(unknown / max(1, unknown + int(source.is_ordinary[tokens].sum())), source)
