"""Checks what any writer wrote against its passage, with a published model. In doubt it fails."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from data_prep.common import hub
from kgplm_jax.asking import reader_model
from kgplm_jax.lessons.replies import Replies, in_batches
from kgplm_jax.lessons.settings import WriterConfig

_MARGIN = 9.0  # logits by which the reader must prefer its answer to none
_ENTAILED = 0.9
_AT_ONCE = 512

Pair = tuple[str, str]


class Answer(NamedTuple):
    text: str
    margin: float


def answers(pairs: Sequence[Pair], config: WriterConfig, replies: Replies) -> dict[Pair, Answer]:
    """Takes questions with passages. Returns the answers of which the reader is sure."""

    def load() -> Callable[[list[Pair]], list[Any]]:
        from kgplm_jax.qa.reader import Reader

        reader = Reader(reader_model.reader(config.reader, "writer.reader"))
        return lambda part: [(x.text, round(-x.no_answer_margin, 2)) for x in reader.answers(part)]

    source = "answer", hub.version(config.reader)
    found = replies.of(source, pairs, in_batches(load, _AT_ONCE), "Checking questions")
    return {pair: Answer(*found[pair]) for pair in pairs if found[pair][1] >= _MARGIN}


def entailed(pairs: Sequence[Pair], config: WriterConfig, replies: Replies) -> set[Pair]:
    """Takes passages with statements. Returns the pairs whose statement follows."""

    def load() -> Callable[[list[Pair]], list[Any]]:
        from kgplm_jax.classification.entailment import Entailment

        model = Entailment(reader_model.entailment(config.entailment, "writer.entailment"))
        return lambda part: [round(each["entailment"], 3) for each in model.chances(part)]

    source = "entailment", hub.version(config.entailment)
    found = replies.of(source, pairs, in_batches(load, _AT_ONCE), "Checking statements")
    return {pair for pair in pairs if found[pair] >= _ENTAILED}
