"""What every pass is lent: workers, and scratch folders in which finished work is found again."""

import contextlib
import functools
import hashlib
import pickle
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from data_prep.common import progress
from data_prep.runtime import chunks
from data_prep.runtime.workers import Workers

R = TypeVar("R")


class WorkItem(NamedTuple):
    stem: Path  # Its files are this with a suffix.
    item: Any
    reaches: int  # How much of the pass is done with it.


class _Done(NamedTuple):
    result: Any
    reaches: int
    is_old: bool


class Workspace:
    def __init__(self, scratch: Path, workers: Workers, check: Callable[[], object] = tuple):
        """`check` is called between jobs, and may raise."""
        self.scratch = scratch
        self.workers = workers
        self.seconds: dict[str, float] = {}
        self.reused = 0
        self._check = check

    def folder(self, name: str, *inputs: object) -> Path:
        """A folder for all that follows from `inputs`. Other inputs get another."""
        folder = self.scratch / f"{name}-{digest(str(self.scratch), *inputs)}"
        folder.mkdir(exist_ok=True)
        return folder

    def run(
        self,
        name: str,
        function: Callable[[Path, Any], R],
        jobs: Iterable[WorkItem],
        total: int,
        alone: bool = False,
    ) -> Iterator[R]:
        """`function(stem, item)` of each job in order, computed unless an earlier build did."""
        attempt = functools.partial(_attempt, function)
        start = time.monotonic()
        with progress.showing(name, total) as update:
            left = map(_look_back, jobs)
            for result, reaches, is_old in (map if alone else self.workers.map)(attempt, left):
                self._check()
                self.reused += is_old
                update(reaches)
                yield result
        self.seconds[name] = self.seconds.get(name, 0) + time.monotonic() - start

    def once(self, name: str, stem: Path, function: Callable[[], R]) -> R:
        """The same for a pass that is not divided."""
        (result,) = self.run(name, lambda *_: function(), [WorkItem(stem, None, 1)], 1, alone=True)
        return result


def digest(*inputs: object) -> str:
    """A path counts by its file's name, size and time of change."""

    def identity(each: object) -> object:
        if not isinstance(each, Path):
            return each
        status = each.stat()
        return each.name if each.is_dir() else (each.name, status.st_size, status.st_mtime_ns)

    return hashlib.sha256(repr(list(map(identity, inputs))).encode()).hexdigest()[:16]


def _look_back(job: WorkItem) -> WorkItem | _Done:
    """The sizes tell a finished job from one whose files a power cut kept from the disk."""
    with contextlib.suppress(FileNotFoundError, EOFError, pickle.UnpicklingError):
        result, sizes = chunks.load(job.stem.with_suffix(".done"))
        if all(file.stat().st_size == size for file, size in sizes.items()):
            return _Done(result, job.reaches, is_old=True)
    return job


def _attempt(function: Callable[[Path, Any], R], job: WorkItem | _Done) -> _Done:
    if isinstance(job, _Done):
        return job
    with chunks.recording() as sizes:
        result = function(job.stem, job.item)
    chunks.save(job.stem.with_suffix(".done"), (result, sizes))
    return _Done(result, job.reaches, is_old=False)
