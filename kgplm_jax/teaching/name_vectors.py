"""Fits the name vectors of a trained model, and calibrates its answers on the lesson."""

import itertools
import random
from array import array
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
from kgplm_jax.teaching.rows import Form, StatementRows

_AT_ONCE = 4096
_SHORT = 3  # more texts of each name, with only the tokens near it
# Four made-up outcomes, as (score, is right). They keep the fit sane for a very short lesson.
_PRIOR = (0.0, False), (3.0, False), (9.0, True), (12.0, True)


def fit(model: KgPLM, rows: StatementRows, lesson: Names) -> NameVectors:
    model = batching.on_one_device(model, model.encoder.compute.dtype)
    numbers = {name: n for n, name in enumerate(lesson.names)}

    draws, masks = random.Random(0), rows.examples.mask * lesson.masks
    asks = [each for each in rows.asks if each.span.text in numbers]

    def texts() -> Iterator[tuple[list[Place], int]]:
        for ask in draws.sample(asks, len(asks)):
            for number in range(1 + round(_SHORT * ask.importance)):
                _, (ids, places, _), answer = form = draws.choice(ask.forms)
                before, after = ids[: places[answer].start], ids[places[answer].stop :]
                if number:
                    before, after = _shortened(form, rows.examples.stop, draws)
                tokens = (*before, *masks, *after)
                yield (
                    [Place(tokens, len(before) + n) for n in range(len(masks))],
                    numbers[ask.span.text],
                )

    def batches() -> Iterator[tuple[States, np.ndarray]]:
        found = texts()
        while part := list(itertools.islice(found, _AT_ONCE)):
            states = log_probabilities.states_at(model, [x for own, _ in part for x in own])
            means = states.astype(np.float32).reshape(len(part), len(masks), -1).mean(1)
            yield means, np.array([number for _, number in part])

    return NameVectors.fit(batches(), len(numbers))


def _shortened(form: Form, stop: array, draws: random.Random) -> tuple[array, array]:
    """Returns the tokens on both sides of the answer: one other span, and a few near the answer.

    Questions are that short. These texts are never trained, so the cut teaches nothing false.
    """
    ids, places, _ = form.spaced
    answer = places[form.answer]
    others = [each for each in places if each != answer]
    cue = draws.choice(others) if others and draws.random() < 0.5 else places[0]
    near = max(1, answer.start - draws.randint(2, 7))
    is_apart = cue.stop <= near or cue.start >= answer.stop
    before = ids[:1] + ids[cue.start : cue.stop] * is_apart + ids[near : answer.start]
    return before, ids[answer.stop : -1][: draws.randint(0, 3)] + stop + ids[-1:]


def calibrated(memory: Memory, vectors: NameVectors, asked: Sequence[Question]) -> NameVectors:
    asked = [each for each in asked if questions.fits(each, memory.source)]
    pairs = zip(asked, memory.recall(asked), strict=True)
    outcomes = [
        (score, x.is_answered_by(name)) for x, own in pairs for name, score in own.names[:1]
    ]
    return vectors._replace(calibration=np.array(calibration.fit([*outcomes, *_PRIOR])))
