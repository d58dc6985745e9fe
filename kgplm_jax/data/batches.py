"""Rows to batches, with Grain. A batch depends on the seed and the step alone.

A process reads only its `share`: the places in the global batch that its devices hold. A place past
the batch's last row gets a row of zeros.
"""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

import grain
import jax
import numpy as np

# From a disk, one thread keeps up and the others sleep. A bucket's latency needs them all.
_READING = grain.ReadOptions(num_threads=16, prefetch_buffer_size=16)


class Rows(Protocol):
    """A source of rows: trees of arrays, all of one shape."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Any: ...


def join(sources: Iterable[Rows]) -> Rows:
    return grain.MapDataset.concatenate([grain.MapDataset.source(s) for s in sources if len(s)])


def shuffled(
    rows: Rows, batch_size: int, seed: int, steps: range, share: Sequence[int] | None = None
) -> Iterator[Any]:
    """The batches of `steps`, counted from 0. Each epoch has its own order, and drops no row."""
    order = grain.MapDataset.source(rows).shuffle(seed).repeat()
    return _batches(order[steps.start * batch_size : steps.stop * batch_size], batch_size, share)


def held_out(
    rows: Rows, batch_size: int, most: int, share: Sequence[int] | None = None
) -> Iterator[Any]:
    """The same sample of rows every time, in at most `most` batches."""
    sample = grain.MapDataset.source(rows).shuffle(0)[: most * batch_size]
    return _batches(sample, batch_size, share)


def _batches(order: Rows, batch_size: int, share: Sequence[int] | None) -> Iterator[Any]:
    @functools.cache
    def filler() -> Any:
        return jax.tree.map(np.zeros_like, order[0])

    def read(first: int) -> Any:
        real = min(batch_size, len(order) - first)
        rows = [order[first + n] if n < real else filler() for n in share or range(batch_size)]
        return jax.tree.map(lambda *arrays: np.stack(arrays), *rows)

    firsts = grain.MapDataset.source(range(0, len(order), batch_size))
    return iter(firsts.map(read).to_iter_dataset(_READING))
