"""The worker pool and scratch folders that all build stages share. Finished work is reused."""

import contextlib
import functools
import hashlib
import pickle
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from data_prep.common import progress
from data_prep.corpus.runtime import chunks
from data_prep.corpus.runtime.workers import Workers

R = TypeVar("R")


class WorkItem(NamedTuple):
    stem: Path  # The item's output files are this path plus a suffix.
    item: Any
    progress_after: int  # The progress of the stage once this item is done.


class _Done(NamedTuple):
    result: Any
    progress_after: int
    is_reused: bool


class Workspace:
    def __init__(self, scratch: Path, workers: Workers, check: Callable[[], object] = tuple):
        """`check` is called between jobs, and may raise."""
        self.scratch = scratch
        self.workers = workers
        self.seconds: dict[str, float] = {}
        self.reused = 0
        self._check = check

    def folder(self, name: str, *inputs: object) -> Path:
        """Returns the scratch folder for results of `inputs`. Other inputs get another folder."""
        folder = self.scratch / f"{name}-{digest(str(self.scratch), *inputs)}"
        folder.mkdir(exist_ok=True)
        return folder

    def run(
        self,
        name: str,
        function: Callable[[Path, Any], R],
        jobs: Iterable[WorkItem],
        total: int,
        in_process: bool = False,
    ) -> Iterator[R]:
        """Yields `function(stem, item)` for each job in order, reusing an earlier build's."""
        run_job = functools.partial(_run_job, function)
        map_jobs = map if in_process else self.workers.map
        start = time.monotonic()
        with progress.showing(name, total) as update:
            for result, progress_after, is_reused in map_jobs(run_job, map(_find_finished, jobs)):
                self._check()
                self.reused += is_reused
                update(progress_after)
                yield result
        self.seconds[name] = self.seconds.get(name, 0) + time.monotonic() - start

    def once(self, name: str, stem: Path, function: Callable[[], R]) -> R:
        """Like `run`, for a stage that is a single job."""
        jobs = [WorkItem(stem, None, 1)]
        (result,) = self.run(name, lambda *_: function(), jobs, 1, in_process=True)
        return result


def digest(*inputs: object) -> str:
    """Hashes the inputs. A file is identified by its name, size and modification time."""

    def identity(each: object) -> object:
        if not isinstance(each, Path):
            return each
        status = each.stat()
        return each.name if each.is_dir() else (each.name, status.st_size, status.st_mtime_ns)

    return hashlib.sha256(repr(list(map(identity, inputs))).encode()).hexdigest()[:16]


def _find_finished(job: WorkItem) -> WorkItem | _Done:
    """Returns a finished job's result. File sizes are checked, as a power cut can empty files."""
    with contextlib.suppress(FileNotFoundError, EOFError, pickle.UnpicklingError):
        result, sizes = chunks.load(job.stem.with_suffix(".done"))
        if all(file.stat().st_size == size for file, size in sizes.items()):
            return _Done(result, job.progress_after, is_reused=True)
    return job


def _run_job(function: Callable[[Path, Any], R], job: WorkItem | _Done) -> _Done:
    if isinstance(job, _Done):
        return job
    with chunks.recording() as sizes:
        result = function(job.stem, job.item)
    chunks.save(job.stem.with_suffix(".done"), (result, sizes))
    return _Done(result, job.progress_after, is_reused=False)
