"""A process pool with a lazy `map` that keeps the order of its input."""

import collections
import gc
import itertools
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_AHEAD = 4  # Items queued per worker.


class Workers:
    """Starts its processes when there are at least two items, and reuses them in later stages."""

    def __init__(self, count: int):
        self.count = count
        self._pool: ProcessPoolExecutor | None = None

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        items = iter(items)
        head = list(itertools.islice(items, 2))
        items = itertools.chain(head, items)
        if self.count == 1 or len(head) < 2:
            yield from map(function, items)
            return
        # A fork could deadlock, because the caller may have threads running, such as JAX's.
        context = multiprocessing.get_context("spawn")
        self._pool = self._pool or ProcessPoolExecutor(self.count, context, _init_worker)
        pending: collections.deque[Future[R]] = collections.deque()
        try:
            for item in items:
                pending.append(self._pool.submit(function, item))
                if len(pending) > _AHEAD * self.count:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except BrokenProcessPool as error:
            raise ChildProcessError(
                "a worker died, perhaps for lack of memory; "
                "run the command again with fewer --workers to resume"
            ) from error

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)


def _init_worker() -> None:
    """Leaves Ctrl-C to the parent process, and makes the worker exit when the parent does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(50_000)  # A chunk creates many objects, and almost no reference cycles.

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
