"""Checks what any writer wrote against its passage, with published models. In doubt it fails."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from data_prep.common import hub
from kgplm_jax.asking import reader_model
from kgplm_jax.fact_check import agreement
from kgplm_jax.lessons.replies import Replies, in_batches
from kgplm_jax.lessons.settings import WriterConfig

_MARGIN = 8.0  # logits by which a reader must prefer its answer to none
_ENTAILED = 0.9
_AT_ONCE = 512

Pair = tuple[str, str]


class Answer(NamedTuple):
    text: str
    margin: float


def answers(pairs: Sequence[Pair], config: WriterConfig, replies: Replies) -> dict[Pair, Answer]:
    """Takes questions with passages. Returns the answers of which every reader is sure.

    Each reads only what the one before it has let through. The last one's words count.
    """
    sure: dict[Pair, Answer] = {}
    for name in config.readers:
        source, read = ("answer", hub.version(name)), functools.partial(_reading, name)
        found = replies.of(source, pairs, in_batches(read, _AT_ONCE), "Checking questions")
        sure = {
            pair: answer
            for pair, answer in ((pair, Answer(*found[pair])) for pair in pairs)
            if answer.margin >= _MARGIN and overlap(answer.text, sure.get(pair, answer).text)
        }
        pairs = list(sure)
    return sure


def overlap(one: str, other: str) -> bool:
    return has(one, other) or has(other, one)


def has(text: str, part: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(part)}(?!\w)", text, re.IGNORECASE))


def _reading(name: str) -> Callable[[list[Pair]], list[Any]]:
    from kgplm_jax.qa.reader import Reader

    reader = Reader(reader_model.reader(name, "writer.readers"))
    return lambda pairs: [(x.text, round(-x.no_answer_margin, 2)) for x in reader.answers(pairs)]


def entailed(pairs: Sequence[Pair], config: WriterConfig, replies: Replies) -> set[Pair]:
    """Takes passages with statements. Returns the pairs whose statement follows."""

    def load() -> Callable[[list[Pair]], list[Any]]:
        from kgplm_jax.classification.pairs import PairClassifier

        model = PairClassifier(reader_model.entailment(config.entailment, "writer.entailment"))
        return lambda part: [round(each["entailment"], 3) for each in model.chances(part)]

    source = "entailment", hub.version(config.entailment)
    found = replies.of(source, pairs, in_batches(load, _AT_ONCE), "Checking statements")
    return {pair for pair in pairs if found[pair] >= _ENTAILED and agreement.agrees(*pair)}
