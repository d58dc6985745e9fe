"""Fits the name vectors of a trained model, and calibrates its answers on the lesson."""

import itertools
import random
from collections.abc import Iterator, Sequence

import numpy as np

from kgplm_jax.asking import calibration, questions
from kgplm_jax.asking.memory import Memory
from kgplm_jax.asking.names import Names
from kgplm_jax.asking.questions import Question
from kgplm_jax.asking.vectors import NameVectors, States
from kgplm_jax.inference import batching, log_probabilities
from kgplm_jax.inference.masked_texts import Place
from kgplm_jax.models.heads import KgPLM
from kgplm_jax.teaching.rows import StatementRows

_AT_ONCE = 4096
# Four made-up outcomes, as (score, is right). They keep the fit sane for a very short lesson.
_PRIOR = (0.0, False), (3.0, False), (9.0, True), (12.0, True)


def fit(model: KgPLM, rows: StatementRows, lesson: Names) -> NameVectors:
    model = batching.on_one_device(model, model.encoder.compute.dtype)
    numbers = {name: n for n, name in enumerate(lesson.names)}

    masks = rows.examples.mask * lesson.masks
    forms = [(form, x.span.text) for x in rows.asks if x.span.text in numbers for form in x.forms]
    random.Random(0).shuffle(forms)  # the first batch must stand for all

    def texts() -> Iterator[tuple[list[Place], int]]:
        for (form, name), is_question in itertools.product(forms, (False, True)):
            before, after = rows.examples.around(form.spaced, form.answer, is_question)
            tokens = (*before, *masks, *after)
            yield [Place(tokens, len(before) + n) for n in range(len(masks))], numbers[name]

    def batches() -> Iterator[tuple[States, np.ndarray]]:
        found = texts()
        while part := list(itertools.islice(found, _AT_ONCE)):
            states = log_probabilities.states_at(model, [x for own, _ in part for x in own])
            means = states.astype(np.float32).reshape(len(part), len(masks), -1).mean(1)
            yield means, np.array([number for _, number in part])

    return NameVectors.fit(batches(), len(numbers))


def calibrated(memory: Memory, vectors: NameVectors, asked: Sequence[Question]) -> NameVectors:
    asked = [each for each in asked if questions.fits(each, memory.source)]
    pairs = zip(asked, memory.recall(asked), strict=True)
    outcomes = [
        (score, x.is_answered_by(name)) for x, own in pairs for name, score in own.names[:1]
    ]
    return vectors._replace(calibration=np.array(calibration.fit([*outcomes, *_PRIOR])))
