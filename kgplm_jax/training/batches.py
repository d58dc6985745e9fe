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

from data_prep.corpus import SPLITS, Corpus, Row
from kgplm_jax.distributed import hosts

# One thread is enough for a disk, and the others sleep. A bucket's latency needs all of them.
_AHEAD = 16

# Grain's shuffle takes one bit too few for 4ᵏ + 1 rows, and never draws the last. It takes at
# least 16 bits, so smaller sizes are right.
_MISCOUNTED = frozenset(4**k + 1 for k in range(8, 32))

Share = Callable[[int], Sequence[int]]  # maps the batch size to this process's row indices
Pack = Callable[[list[Any]], list[Any]]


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


def validation_rows(
    corpus: Corpus | None, other: Corpus | None, splits: tuple[str, ...] = SPLITS
) -> Dataset:
    """Returns the rows of `other` if it is given, or else the corpus's validation split."""
    if other:
        return concatenate(map(other.rows, splits))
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
) -> Iterator[Any]:
    """Yields the batches of `steps`, counted from 0. Each epoch is shuffled differently."""
    numbers = range(steps.start * batch_size, steps.stop * batch_size)
    if isinstance(rows, RandomRows):
        return _batches(rows.draw, numbers, batch_size, share, pack)
    # Grain adds the epoch to the seed. Without hashing, seed 1 would repeat seed 0's second epoch.
    hashed_seed = int(np.random.SeedSequence(seed).generate_state(1)[0])
    return _batches(_epochs(rows, hashed_seed).__getitem__, numbers, batch_size, share, pack)


def validation_batches(
    rows: Dataset, batch_size: int, most: int, share: Share = range
) -> Iterator[Any]:
    """Yields the same sample of rows every time, in up to `most` batches."""
    numbers = range(min(len(rows), most * batch_size))
    return _batches(_epochs(rows, 0).__getitem__, numbers, batch_size, share, None)


def _epochs(rows: Dataset, seed: int) -> Any:
    """Returns an endless sequence in which each epoch has every row once."""
    import grain

    size = len(rows)
    if size not in _MISCOUNTED:
        return grain.MapDataset.source(rows).shuffle(seed).repeat()
    longer = grain.MapDataset.range(size + 1).shuffle(seed).repeat()

    def draw(position: int, _: object) -> Any:
        """Shuffles one index too many. Where that one is drawn, the epoch's last draw is used."""
        epoch, place = divmod(position, size)
        first = epoch * (size + 1)
        index = longer[first + place]
        return rows[index if index < size else longer[first + size]]

    return grain.MapDataset.range(size).repeat().map_with_index(draw)


def _batches(
    get: Callable[[int], Any], numbers: range, batch_size: int, share: Share, pack: Pack | None
) -> Iterator[Any]:
    def read(first: int) -> Any:
        rows: Any = numbers[first : first + batch_size]
        rows, row, size = (
            (rows, get, batch_size) if not pack else (pack([*map(get, rows)]), lambda x: x, 0)
        )
        places = share(size or len(rows))
        own = [row(rows[n]) for n in places if n < len(rows)]
        filler = jax.tree.map(np.zeros_like, own[0] if own else row(rows[0]))
        own += [filler] * (len(places) - len(own))
        return jax.tree.map(lambda *arrays: np.stack(arrays), *own)

    stream = _ahead(read, range(0, len(numbers), batch_size))
    return _read_by_all(stream) if hosts.is_distributed() else stream


def _ahead(read: Callable[[int], Any], firsts: range) -> Iterator[Any]:
    with ThreadPoolExecutor(_AHEAD) as pool:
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
