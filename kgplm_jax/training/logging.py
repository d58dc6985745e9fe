"""Logs a training run: a progress bar, `metrics.jsonl`, TensorBoard and a profile."""

import contextlib
import json
import os
import time
from collections.abc import Iterable, Iterator
from typing import IO, Any, Self

import jax
from tensorboardX import SummaryWriter

from data_prep.common import progress
from data_prep.common.files import write_jsonl
from kgplm_jax.distributed import hosts
from kgplm_jax.reporting.display import HEADLINES
from kgplm_jax.workdir.folder import Workdir

_TRACED_STEPS = 5


class TrainingLog:
    """Use it in a `with` block. In a distributed run, only the main process writes anything."""

    def __init__(self, workdir: Workdir, done: int, steps: int) -> None:
        """Opens the logs at step `done`, and drops what an earlier attempt logged after it."""
        self._open, lines = contextlib.ExitStack(), []
        self._file: IO[str] | None = None
        if hosts.is_main_process():
            if workdir.metrics.exists():  # its last line may be cut off
                os.truncate(workdir.metrics, workdir.metrics.read_bytes().rfind(b"\n") + 1)
            lines = workdir.logged()
            write_jsonl(workdir.metrics, [each for each in lines if each.get("step", 0) <= done])
            self._file = self._open.enter_context(workdir.metrics.open("a"))
            board = SummaryWriter(str(workdir.tensorboard), purge_step=done + 1, flush_secs=30)
            self._board = self._open.enter_context(board)
        if done:
            progress.note(f"Resuming after step {done} of {steps}.")
        elif lines:
            progress.note("The last attempt stopped before its first checkpoint. Starting again.")
        self._show = self._open.enter_context(progress.showing("Compiling", steps, done, log=False))
        self._done, self._steps = done, steps
        self._tokens, self._seconds, self._timed_steps = 0, 0.0, 0
        self._last: float | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def advance(self, tokens: int) -> None:
        """Counts a finished step. The first is not timed, since it includes compilation."""
        now = time.perf_counter()
        if self._last is not None:
            self._tokens += tokens
            self._seconds += now - self._last
            self._timed_steps += 1
        self._last, self._done = now, self._done + 1
        self._show(self._done, f"Step {self._done}/{self._steps}")

    def restart_clock(self) -> None:
        """Excludes the time since the last step, such as evaluation, from the measured speed."""
        self._last = time.perf_counter()

    def write(self, step: int, values: dict[str, float]) -> None:
        if not self._file:
            return
        shown = [f"{key} {value:.4g}" for key, value in values.items() if key.endswith(HEADLINES)]
        if self._timed_steps:
            values = values | {"tokens_per_second": self._tokens / self._seconds}
            left = (self._steps - step) * self._seconds / self._timed_steps
            shown += [f"{values['tokens_per_second']:,.0f} tokens/s", f"{left / 60:.1f} min left"]
            self._tokens, self._seconds, self._timed_steps = 0, 0.0, 0
        print(json.dumps({"step": step, **values}), file=self._file, flush=True)
        for name, value in values.items():
            self._board.add_scalar(name, value, step)
        progress.note(f"step {step}/{self._steps}  " + "  ".join(shown))


def traced(
    steps: Iterable[tuple[int, Any]], first: int | None, workdir: Workdir
) -> Iterator[tuple[int, Any]]:
    """Yields the numbered steps unchanged, and profiles five with XProf, starting at `first`."""
    with contextlib.ExitStack() as trace:
        for step, batch in steps:
            if step == first and hosts.is_main_process():
                trace.enter_context(jax.profiler.trace(workdir.tensorboard))
            elif step - _TRACED_STEPS == first:
                trace.close()
            with jax.profiler.StepTraceAnnotation("train", step_num=step):
                yield step, batch
