"""Fits the name vectors of a trained model, and calibrates its answers on the lesson."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from kgplm_jax.asking import calibration, memory, questions
from kgplm_jax.asking.memory import Memory
from kgplm_jax.asking.names import Names
from kgplm_jax.asking.questions import Question
from kgplm_jax.asking.vectors import NameVectors, States
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import batching
from kgplm_jax.models.heads import KgPLM
from kgplm_jax.teaching.rows import StatementRows
from kgplm_jax.teaching.statements.statement import text_of

_AT_ONCE = 4096
_LONGEST = 200  # characters on each side of an answer
# Four made-up outcomes, as (score, is right). They keep the fit sane for a very short lesson.
_PRIOR = (0.0, False), (3.0, False), (9.0, True), (12.0, True)


def fit(source: Pretrained, model: KgPLM, rows: StatementRows, lesson: Names) -> NameVectors:
    model = batching.on_one_device(model, model.encoder.compute.dtype)
    numbers = {name: n for n, name in enumerate(lesson.names)}

    def batches() -> Iterator[tuple[States, np.ndarray]]:
        examples = (each for each in rows.all_examples() if each.answer.text in numbers)
        while part := list(itertools.islice(examples, _AT_ONCE)):
            gaps = [(text_of(x.before)[-_LONGEST:], text_of(x.after)[:_LONGEST]) for x in part]
            states = memory.states_at(source, model, gaps, lesson.masks)
            yield np.mean(states, 1), np.array([numbers[each.answer.text] for each in part])

    return NameVectors.fit(batches(), len(numbers))


def calibrated(memory: Memory, vectors: NameVectors, asked: Sequence[Question]) -> NameVectors:
    asked = [each for each in asked if questions.fits(each, memory.source)]
    pairs = zip(asked, memory.recall(asked), strict=True)
    outcomes = [
        (score, x.is_answered_by(name)) for x, own in pairs for name, score in own.names[:1]
    ]
    return vectors._replace(calibration=np.array(calibration.fit([*outcomes, *_PRIOR])))
