"""Warns of dev questions that the training files also hold, with the same context."""

from collections.abc import Collection, Iterator

from kgplm_jax.qa.datasets import QuestionSet

Key = tuple[int, ...]  # the context's length, and the question's tokens


def warnings(dev: list[QuestionSet], training: list[QuestionSet]) -> list[str]:
    # Contexts are read only where the keys match, since together they may be gigabytes.
    asked = {key for each in dev for key in _keys(each)}
    seen = {pair for each in training for pair in _with_contexts(each, asked)} if dev else set()
    keys, found = {key for key, _ in seen}, []
    for each in dev:
        count = sum(pair in seen for pair in _with_contexts(each, keys))
        if count == len(each):
            found.append(f"warning: {each.name} is also trained on")
        elif count:
            share = f"{count:,} of the {len(each):,} questions of {each.name}"
            found.append(f"warning: the training files hold {share}")
    return found


def _keys(questions: QuestionSet) -> Iterator[Key]:
    for batch in questions.questions.select(["passage_size", "tokens"]).to_batches():
        sizes, tokens = (column.to_pylist() for column in batch.columns)
        yield from ((size, *own) for size, own in zip(sizes, tokens, strict=True))


def _with_contexts(questions: QuestionSet, wanted: Collection[Key]) -> Iterator[tuple[Key, int]]:
    """Yields the key and the context's hash of each question whose key is `wanted`."""
    contexts = questions.passages["context"]
    for key, passage in zip(_keys(questions), questions.column("passage"), strict=True):
        if key in wanted:
            yield key, hash(contexts[passage].as_py())
