"""Reads the answers to questions out of passages, with a model that has an answer head."""

import itertools
from collections.abc import Sequence

import jax

from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.models.heads import QAModel
from kgplm_jax.qa import decoding
from kgplm_jax.qa.datasets import QuestionSet
from kgplm_jax.qa.files import Context, Question
from kgplm_jax.qa.scoring import PredictedAnswer
from kgplm_jax.qa.windows import PairTemplate, require_answer_head, trained_reading


class Reader:
    def __init__(self, source: Pretrained) -> None:
        require_answer_head(source)
        self._tokenizer, self._reading = source.tokenizer, trained_reading(source)
        model = jax.device_put(weights.load(source, kind=QAModel))
        self._read = decoding.reading_with(model, self._reading.length)

    def answers(self, pairs: Sequence[tuple[str, str]]) -> list[PredictedAnswer]:
        """Takes pairs of a question and a passage."""
        if not pairs:
            return []
        groups = itertools.groupby(pairs, lambda pair: pair[1])
        contexts = [Context(text, [Question("", x) for x, _ in own]) for text, own in groups]
        asked = QuestionSet.in_memory(contexts, self._tokenizer)
        return decoding.find(self._read, asked, PairTemplate.of(self._tokenizer), self._reading)
