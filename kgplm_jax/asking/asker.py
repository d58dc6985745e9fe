"""Answers from documents: BM25 finds passages, a cross-encoder ranks them, and a reader reads."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

from scipy.special import expit

from kgplm_jax.asking import reader_model
from kgplm_jax.asking.answer import Answer
from kgplm_jax.asking.index import Index
from kgplm_jax.asking.passages import Passage
from kgplm_jax.asking.questions import Question, plain
from kgplm_jax.asking.settings import ReaderConfig
from kgplm_jax.classification.pairs import PairClassifier
from kgplm_jax.qa.reader import Reader
from kgplm_jax.qa.scoring import PredictedAnswer

_FOUND, _KEPT, _READ = 30, 5, 3  # passages
_LENIENT = 1.0  # logits. Both models doubt questions that are typed in other words than the text.
_FOUND_AT = 0.25  # the least probability of an answer


class Ranked(NamedTuple):
    passage: Passage
    relevance: float  # a logit


class Asker:
    """Each model is loaded when it is first needed."""

    def __init__(self, config: ReaderConfig) -> None:
        self._config = config

    @functools.cached_property
    def _ranker(self) -> PairClassifier:
        return PairClassifier(reader_model.ranker(self._config.ranker))

    @functools.cached_property
    def reader(self) -> Reader:
        return Reader(reader_model.reader(self._config.name))

    def ranked(self, index: Index, texts: Sequence[str]) -> list[list[Ranked]]:
        """Returns the best passages for each text."""
        found = [index.search(text, _FOUND) for text in texts]
        pairs = [(text, x.text) for text, own in zip(texts, found, strict=True) for x in own]
        logits = iter(self._ranker.logits(pairs))
        ranked = ([Ranked(x, next(logits).item()) for x in own] for own in found)
        return [sorted(own, key=lambda each: -each.relevance)[:_KEPT] for own in ranked]

    def answers(self, index: Index, asked: Sequence[Question]) -> list[Answer]:
        found = self.ranked(index, [each.plainly for each in asked])
        both = list(zip(asked, found, strict=True))
        pairs = [(x.plainly, each.passage.text) for x, own in both for each in own[:_READ]]
        reads = iter(self.reader.answers(pairs))
        index.note_changes([each.passage for own in found for each in own[:_READ]])
        return [_answer(x, own, [next(reads) for _ in own[:_READ]]) for x, own in both]


def _answer(question: Question, found: list[Ranked], reads: list[PredictedAnswer]) -> Answer:
    """An answer's probability is that its passage is relevant, and that it has an answer."""
    options = []
    for (passage, relevance), read in zip(found, reads, strict=False):
        chance = float(expit(relevance + _LENIENT) * expit(2 * _LENIENT - read.no_answer_margin))
        if chance >= _FOUND_AT and question.lacks(read.text):
            options.append(Answer(read.text, chance, [], passage.source_at(read.end - 1)))
    distinct: dict[str, Answer] = {}
    for each in sorted(options, key=lambda each: -each.probability):
        distinct.setdefault(plain(each.text), each)
    best, *others = [*distinct.values()] or [Answer("", 0.0, [])]
    rivals = [(each.text, each.probability) for each in others]
    return dataclasses.replace(best, others=rivals, passages=[each.passage for each in found])
