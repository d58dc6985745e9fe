"""Finds each question's answer from the start and end logits of its windows."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Float

from data_prep.common import progress
from kgplm_jax.distributed import compilation
from kgplm_jax.inference import batching
from kgplm_jax.models.heads import QAModel
from kgplm_jax.qa import locating
from kgplm_jax.qa.datasets import QuestionSet
from kgplm_jax.qa.scoring import PredictedAnswer
from kgplm_jax.qa.settings import ReadingConfig
from kgplm_jax.qa.windows import PairTemplate, Window, Windows

_TOP = 20  # how many of a window's best start and end positions are tried
_QUESTIONS_AT_ONCE = 4096

Logits = Float[np.ndarray, "tokens 2"]
Read = Callable[[Sequence[Window]], Iterator[tuple[int, Logits]]]  # (index, logits), in any order


class _AnswerSpan(NamedTuple):
    score: float
    first: int
    last: int


def reading_with(model: QAModel, length: int, mesh: Mesh | None = None) -> Read:
    """Returns a function that computes logits. It packs short windows together to avoid padding."""

    def read(windows: Sequence[Window]) -> Iterator[tuple[int, Logits]]:
        return batching.over_examples(lambda rows: bounds(model, rows), windows, length, mesh=mesh)

    return read


@compilation.jit
def bounds(model: QAModel, rows: Window) -> Float[Array, "batch length 2"]:
    return model.bounds(model.encoder(rows.tokens, rows.segments, types=rows.types))


def find(
    read: Read,
    questions: QuestionSet,
    template: PairTemplate,
    reading: ReadingConfig,
    caption: str | None = None,
) -> list[PredictedAnswer]:
    """Returns the best answer to each question, as a substring of the original context."""
    windows, found = Windows(questions, template, reading), []
    passages = questions.column("passage")
    with progress.showing(caption, len(windows)) as show:
        for start in range(0, len(questions), _QUESTIONS_AT_ONCE):
            block = range(start, min(start + _QUESTIONS_AT_ONCE, len(questions)))
            numbers = range(windows.borders[block.start], windows.borders[block.stop])
            logits = {}
            for number, own in read([windows[number] for number in numbers]):
                logits[numbers[number]] = own
                show(numbers.start + len(logits))
            for question in block:
                span, no_answer = _best_span(windows, question, logits, reading.answer_length)
                if span:
                    text, end = _span_text(questions, passages[question], span)
                    found.append(PredictedAnswer(text, no_answer - span.score, end))
                else:
                    found.append(PredictedAnswer("", math.inf))
    return found


def _best_span(
    windows: Windows, question: int, logits: dict[int, Logits], max_length: int
) -> tuple[_AnswerSpan | None, float]:
    """Returns the best span in the context, and the lowest "no answer" score of any window."""
    numbers = range(windows.borders[question], windows.borders[question + 1])
    if not numbers:
        return None, 0.0
    offset, spans = windows.context_start(question), []
    owners = _with_most_context(windows.start[numbers], windows.size[numbers])
    owner_ends = (windows.start[numbers] + windows.size[numbers])[owners]
    for index, number in enumerate(numbers):
        start, size = windows.start[number], windows.size[number]
        start_logits, end_logits = logits[number][offset : offset + size].T
        # A start that another window owns counts here only with an end beyond that window.
        owned, positions = owners[start : start + size] == index, np.arange(size)
        least_end = np.where(owned, 0, owner_ends[start : start + size] - start)
        borrowed = ~owned & (least_end < np.minimum(positions + max_length, size))
        firsts = np.append(
            _top(start_logits, positions[owned]), _top(start_logits, positions[borrowed])
        )
        if not len(firsts):
            continue
        # Also try the best start as an end, so that at least one span is valid.
        lasts = np.append(_top(end_logits, positions), firsts[0])
        lengths = lasts - firsts[:, None] + 1
        scores = start_logits[firsts, None] + end_logits[lasts]
        valid = (lengths >= 1) & (lengths <= max_length) & (lasts >= least_end[firsts, None])
        scores = np.where(valid, scores, -np.inf)
        i, j = np.unravel_index(scores.argmax(), scores.shape)
        spans.append(_AnswerSpan(float(scores[i, j]), start + firsts[i], start + lasts[j]))
    no_answer = min(float(logits[number][0].sum()) for number in numbers)
    return max(spans, key=lambda span: span.score), no_answer


def _top(logits: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return positions[np.argsort(-logits[positions], kind="stable")[:_TOP]]


def _with_most_context(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Returns, for each context token, the window in which it is farthest from an edge."""
    best = np.full(starts[-1] + sizes[-1], -1.0)
    owners = np.zeros(len(best), int)
    for index, (start, size) in enumerate(zip(starts, sizes, strict=True)):
        own = slice(start, start + size)
        context = np.minimum(np.arange(size), np.arange(size)[::-1]) + 0.01 * size
        owners[own] = np.where(context > best[own], index, owners[own])
        best[own] = np.maximum(context, best[own])
    return owners


def _span_text(questions: QuestionSet, passage: int, span: _AnswerSpan) -> tuple[str, int]:
    """Returns the text of a span and its end. Mere white space gives the nearest word."""
    context, starts, ends = (questions.passages[c][passage] for c in ("context", "starts", "ends"))
    text, start, end = context.as_py(), starts[span.first].as_py(), ends[span.last].as_py()
    if not text[start:end].strip():
        return (text[start:].split(None, 1) or text.split()[-1:])[0], end
    first, last = text[start : ends[span.first].as_py()], text[starts[span.last].as_py() : end]
    return locating.without_stray_marks(text[start:end].strip(), first, last), end
