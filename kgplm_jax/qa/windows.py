"""Splits long contexts into windows. A window is the question followed by part of the context."""

from typing import Any, NamedTuple

import msgspec
import numpy as np

from data_prep.common import tokenizer
from data_prep.common.errors import UserError
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.qa.datasets import QuestionSet
from kgplm_jax.qa.settings import ReadingConfig, ReadingOverrides


class Window(NamedTuple):
    """The model's input for one window. The same type holds packed rows and batches of them."""

    tokens: Any
    segments: Any
    types: Any
    targets: Any  # [tokens, 2]: marks the answer's first token and its last token


class PairTemplate(NamedTuple):
    """The special tokens that the tokenizer puts before, between and after two texts."""

    before: list[int]
    between: list[int]
    after: list[int]
    context_type: int

    @classmethod
    def of(cls, pretrained_tokenizer: Any) -> "PairTemplate":
        return cls(*tokenizer.pair_frame(pretrained_tokenizer))

    @property
    def size(self) -> int:
        return len(self.before) + len(self.between) + len(self.after)

    @classmethod
    def checked(
        cls, source: Pretrained, reading: ReadingConfig, key: str = "reading.length"
    ) -> "PairTemplate":
        """Like `of`, but refuses windows too long for the model or too short for any context."""
        source.check_length(reading.length, key)
        template = cls.of(source.tokenizer)
        if reading.length <= template.size + reading.question_length:
            raise UserError(
                f"reading.length is {reading.length}, which leaves no room for the context beside "
                f"reading.question_length={reading.question_length}. Raise one or lower the other."
            )
        return template


def require_answer_head(source: Pretrained) -> None:
    if not source.has_head("qa_outputs"):
        raise UserError(
            f"model.name: {source.name} has no answer head. Fine-tune it with the preset "
            "mrqa_single or squad2, and name that run's export/."
        )


def trained_reading(
    source: Pretrained, changes: ReadingOverrides = ReadingOverrides()
) -> ReadingConfig:
    length = min(ReadingConfig().length, source.sizes.max_length)
    usual = {"length": length, "question_length": min(ReadingConfig().question_length, length // 2)}
    given = {key: value for key, value in msgspec.to_builtins(changes).items() if value}
    try:
        return msgspec.convert((source.task_settings("qa") or usual) | given, ReadingConfig)
    except (TypeError, msgspec.ValidationError) as error:
        raise UserError(f"model.name: delete kgplm_reading from {source.name} ({error}).") from None


class Windows:
    """All questions' windows, built on access. `training` skips questions without a target.

    A window is moved by less than `reading.stride` if an answer could otherwise fall on a seam.
    """

    def __init__(
        self,
        questions: QuestionSet,
        template: PairTemplate,
        reading: ReadingConfig,
        training: bool = False,
    ) -> None:
        self._template = template
        self._contexts, self._queries = questions.passages["tokens"], questions.questions["tokens"]
        self._passage, self._first, self._last = map(questions.column, ("passage", "first", "last"))
        self._question_size = np.minimum(questions.column("size"), reading.question_length)
        total, room = questions.column("passage_size"), reading.length - template.size
        room = room - self._question_size
        # Half a window is the least step: a smaller one would multiply the work.
        widest = np.maximum(room - reading.answer_length + 1, (room + 1) // 2)
        stride = np.minimum(reading.stride, widest)
        counts = (total > 0) * (1 - (np.minimum(room - total, 0) // stride))
        located = (self._first >= 0) & ~questions.is_empty
        fits = self._last < np.minimum(self._first // stride, counts - 1) * stride + room
        lost = int((located & ~fits).sum())
        self.faults = questions.faults | ({"answer fits no window": lost} if lost else {})
        if training:
            counts *= (located & fits) | (questions.unanswerable & ~questions.is_empty)

        self.borders = np.concatenate([[0], counts.cumsum()])  # window index range per question
        self.question = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        own = self.question
        self.start = (np.arange(len(own)) - self.borders[own]) * stride[own]  # first context token
        self.size = np.minimum(room[own], total[own] - self.start)  # number of context tokens
        self.lengths = template.size + self._question_size[own] + self.size

    def __len__(self) -> int:
        return len(self.question)

    def context_start(self, question: int) -> int:
        """Returns the position at which the context begins in this question's windows."""
        template = self._template
        return len(template.before) + int(self._question_size[question]) + len(template.between)

    def __getitem__(self, index: int) -> Window:
        question, start, size = self.question[index], self.start[index], self.size[index]
        query = self._queries[question].values.to_numpy()[: self._question_size[question]]
        context = self._contexts[self._passage[question]].values.to_numpy()[start : start + size]
        before, between, after, context_type = self._template
        tokens = np.concatenate([before, query, between, context, after]).astype(np.int32)
        offset = self.context_start(question)
        types = (np.arange(len(tokens)) >= offset).astype(np.int32) * context_type

        # If the window does not contain the whole answer, the target is its first token.
        first, last = self._first[question] - start, self._last[question] - start
        bounds = [offset + first, offset + last] if 0 <= first <= last < size else [0, 0]
        targets = np.arange(len(tokens))[:, None] == bounds
        return Window(tokens, np.ones_like(tokens), types, targets)
