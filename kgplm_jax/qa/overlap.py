"""Finds the dev questions that the training files also hold, with the same context."""

from collections.abc import Collection, Iterator

import numpy as np

from kgplm_jax.qa.datasets import QuestionSet

Key = tuple[int, ...]  # the context's length, and the question's tokens


def seen(dev: list[QuestionSet], training: list[QuestionSet]) -> dict[str, np.ndarray]:
    """Marks such questions in each dev set."""
    # Contexts are read only where the keys match, since together they may be gigabytes.
    asked = {key for each in dev for key in _keys(each)}
    known = {pair for each in training if dev for pair in _with_contexts(each, asked) if pair}
    keys = {key for key, _ in known}
    return {x.name: np.array([pair in known for pair in _with_contexts(x, keys)]) for x in dev}


def warnings(found: dict[str, np.ndarray]) -> list[str]:
    return [
        f"warning: {name} is also trained on"
        if marks.all()
        else f"warning: the training files hold {marks.sum():,} of the {len(marks):,} questions "
        f"of {name}. {name}/unseen is scored without them."
        for name, marks in found.items()
        if marks.any()
    ]


def _keys(questions: QuestionSet) -> Iterator[Key]:
    for batch in questions.questions.select(["passage_size", "tokens"]).to_batches():
        sizes, tokens = (column.to_pylist() for column in batch.columns)
        yield from ((size, *own) for size, own in zip(sizes, tokens, strict=True))


def _with_contexts(
    questions: QuestionSet, wanted: Collection[Key]
) -> Iterator[tuple[Key, int] | None]:
    """Yields the key and the context's hash of each question, if its key is `wanted`."""
    contexts = questions.passages["context"]
    for key, passage in zip(_keys(questions), questions.column("passage"), strict=True):
        yield (key, hash(contexts[passage].as_py())) if key in wanted else None
