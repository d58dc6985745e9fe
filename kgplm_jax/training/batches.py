"""Batches rows, which Grain shuffles. A batch depends only on the seed and the step.

A process reads only its `share`: the row indices of the global batch that its devices hold. An
index past the batch's last row gets a row of zeros.
"""

import collections
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol, runtime_checkable

import jax
import numpy as np

from data_prep.corpus import SPLITS, Corpus, Row, Rows
from kgplm_jax.distributed import hosts

_AHEAD = 16  # batches

# Grain's shuffle takes one bit too few for 4ᵏ + 1 rows, and never draws the last. It takes at
# least 16 bits, so smaller sizes are right.
_MISCOUNTED = frozenset(4**k + 1 for k in range(8, 32))

Share = Callable[[int], Sequence[int]]  # maps the batch size to this process's row indices
Pack = Callable[[list[Any]], Any]  # makes a batch of rows from examples


class Dataset(Protocol):
    """A sequence of trees of arrays: rows of one shape, or examples that a `Pack` packs."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Any: ...


@runtime_checkable
class RandomRows(Protocol):
    """An endless sequence of rows that needs no shuffling. `len` is the size of an epoch."""

    def __len__(self) -> int: ...

    def draw(self, index: int) -> Any: ...


def concatenate(sources: Iterable[Dataset]) -> Dataset:
    import grain  # only here and below: it needs ArrayRecord, and `RandomRows` need neither

    return grain.MapDataset.concatenate([grain.MapDataset.source(s) for s in sources if len(s)])


def validation_rows(corpus: Corpus | None, other: Corpus | None) -> Dataset:
    """Returns the rows of `other` if it is given, or else the corpus's validation split."""
    if other:
        return concatenate(map(other.rows, SPLITS))
    return corpus.rows("validation") if corpus else ()


def empty_corpus_row(length: int) -> Row:
    return Row(*np.zeros((len(Row._fields), length), np.int32))


def shuffled(
    rows: Dataset | RandomRows,
    batch_size: int,
    seed: int,
    steps: range,
    share: Share = range,
    pack: Pack | None = None,
    workers: int | None = None,
) -> Iterator[Any]:
    """Yields the batches of `steps`, counted from 0. Each epoch is shuffled differently."""
    numbers = range(steps.start * batch_size, steps.stop * batch_size)
    # Grain adds the epoch to the seed. Without hashing, seed 1 would repeat seed 0's second epoch.
    hashed_seed = int(np.random.SeedSequence(seed).generate_state(1)[0])
    get = rows.draw if isinstance(rows, RandomRows) else _epochs(rows, hashed_seed)
    return _batches(get, numbers, batch_size, share, pack, workers or _workers(rows))


def validation_batches(
    rows: Dataset, batch_size: int, most: int, share: Share = range
) -> Iterator[Any]:
    """Yields the same sample of rows every time, in up to `most` batches."""
    numbers = range(min(len(rows), most * batch_size))
    return _batches(_epochs(rows, 0), numbers, batch_size, share, None, _AHEAD)


def _epochs(rows: Dataset, seed: int) -> Callable[[int], Any]:
    """Returns the row at each position of an endless sequence. Each epoch has every row once."""
    # This is the order of Grain's `shuffle`, which costs as much again as making a short example.
    from grain.experimental import index_shuffle

    size = len(rows)
    last = size - 1 + (size in _MISCOUNTED)

    def draw(position: int) -> Any:
        """Where an index too many is drawn, the epoch's last draw is used."""
        epoch, place = divmod(position, size)
        own_seed = (seed + epoch) % 2**32
        index = index_shuffle(place, last, own_seed, 4)
        return rows[index if index < size else index_shuffle(size, last, own_seed, 4)]

    return draw


def _batches(
    get: Callable[[int], Any],
    numbers: range,
    batch_size: int,
    share: Share,
    pack: Pack | None,
    workers: int,
) -> Iterator[Any]:
    def read(first: int) -> Any:
        own = numbers[first : first + batch_size]
        if pack:
            batch = pack([*map(get, own)])
            places = np.array(share(len(batch.segments)))
            held = jax.tree.map(lambda array: array[places[places < len(array)]], batch)
        else:
            places = np.array(share(batch_size))
            rows = [get(own[n]) for n in places if n < len(own)]
            held = jax.tree.map(lambda *x: np.array(x)[: len(rows)], *rows or [get(own[0])])
        return jax.tree.map(lambda array: _filled(array, len(places)), held)

    stream = _ahead(read, range(0, len(numbers), batch_size), workers)
    return _read_by_all(stream) if hosts.is_distributed() else stream


def _filled(array: np.ndarray, rows: int) -> np.ndarray:
    return np.concatenate([array, np.zeros((rows - len(array), *array.shape[1:]), array.dtype)])


def _workers(rows: object) -> int:
    """A bucket's latency needs many threads. For rows in memory, they would only take turns."""
    return _AHEAD if isinstance(rows, Rows) else 1


def _ahead(read: Callable[[int], Any], firsts: range, workers: int) -> Iterator[Any]:
    with ThreadPoolExecutor(workers) as pool:
        pending = collections.deque(pool.submit(read, first) for first in firsts[:_AHEAD])
        for first in firsts[_AHEAD:]:
            pending.append(pool.submit(read, first))
            yield pending.popleft().result()
        yield from (each.result() for each in pending)


def _read_by_all(stream: Iterator[Any]) -> Iterator[Any]:
    """Yields batches once every process has read its share, so an unreadable row stops them all.

    The processes agree on several batches at once, because the devices are idle meanwhile.
    """
    while True:
        with hosts.together():
            ready = list(itertools.islice(stream, _AHEAD))
        if not ready:
            return
        yield from ready
