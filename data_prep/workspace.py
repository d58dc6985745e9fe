"""What every pass is lent: workers, and scratch folders in which finished work is found again."""

import functools
import hashlib
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from data_prep import parts, progress
from data_prep.workers import Workers

R = TypeVar("R")


class Job(NamedTuple):
    stem: Path  # Its files are this with a suffix.
    item: Any
    reaches: int  # How much of the pass is done with it.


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
        jobs: Iterable[Job],
        total: int,
        alone: bool = False,
    ) -> Iterator[R]:
        """`function(stem, item)` of each job in order, computed unless an earlier build did."""
        attempt = functools.partial(_attempt, function)
        start = time.monotonic()
        with progress.showing(name, total) as update:
            slim = (job._replace(item=None) if _done(job.stem).exists() else job for job in jobs)
            for result, reaches, is_old in (map if alone else self.workers.map)(attempt, slim):
                self._check()
                self.reused += is_old
                update(reaches)
                yield result
        self.seconds[name] = self.seconds.get(name, 0) + time.monotonic() - start

    def once(self, name: str, stem: Path, function: Callable[[], R]) -> R:
        """The same for a pass that is not divided."""
        (result,) = self.run(name, lambda *_: function(), [Job(stem, None, 1)], 1, alone=True)
        return result


def digest(*inputs: object) -> str:
    """A path counts by its file's name, size and time of change."""

    def identity(each: object) -> object:
        if not isinstance(each, Path):
            return each
        status = each.stat()
        return each.name if each.is_dir() else (each.name, status.st_size, status.st_mtime_ns)

    return hashlib.sha256(repr(list(map(identity, inputs))).encode()).hexdigest()[:16]


def _done(stem: Path) -> Path:
    return stem.with_suffix(".done")


def _attempt(function: Callable[[Path, Any], R], job: Job) -> tuple[R, int, bool]:
    if _done(job.stem).exists():
        return parts.load(_done(job.stem)), job.reaches, True
    result = function(job.stem, job.item)
    parts.save(_done(job.stem), result)
    return result, job.reaches, False
