"""Rows to batches, with Grain. A batch depends on the seed and the step alone."""

from collections.abc import Iterable, Iterator
from typing import Any, Protocol

import grain
import jax
import numpy as np


class Rows(Protocol):
    """A source of rows: trees of arrays, all of one shape."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Any: ...


def join(sources: Iterable[Rows]) -> Rows:
    return grain.MapDataset.concatenate([grain.MapDataset.source(s) for s in sources if len(s)])


def shuffled(rows: Rows, batch_size: int, seed: int, steps: range) -> Iterator[Any]:
    """The batches of `steps`, counted from 0. Each epoch has its own order, and drops no row."""
    order = grain.MapDataset.source(rows).shuffle(seed).repeat()
    batches = order[steps.start * batch_size : steps.stop * batch_size].batch(
        batch_size, batch_fn=_stack
    )
    # Decoding holds the GIL, so more threads would only take it from the loop.
    return iter(batches.to_iter_dataset(grain.ReadOptions(num_threads=1, prefetch_buffer_size=4)))


def held_out(rows: Rows, batch_size: int, most: int) -> Iterator[Any]:
    """The same sample of rows every time, in at most `most` batches. Zeros fill the last."""
    sample = grain.MapDataset.source(rows).shuffle(0)[: most * batch_size]

    def filled(rows: Any) -> Any:
        filler = jax.tree.map(np.zeros_like, rows[0])
        return _stack([*rows, *[filler] * (batch_size - len(rows))])

    batches = sample.batch(batch_size, batch_fn=filled)
    return iter(batches.to_iter_dataset(grain.ReadOptions(num_threads=0)))


def _stack(rows: Any) -> Any:
    return jax.tree.map(lambda *arrays: np.stack(arrays), *rows)
