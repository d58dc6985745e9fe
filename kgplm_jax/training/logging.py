"""Logs a training run: a progress bar, `metrics.jsonl`, TensorBoard and a profile."""

import contextlib
import json
import os
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

import jax
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.summary import scalar

from data_prep.common import progress
from data_prep.common.errors import writing
from data_prep.common.files import write_jsonl
from data_prep.common.plain_text import encodable
from kgplm_jax.distributed import hosts
from kgplm_jax.reporting.display import HEADLINES
from kgplm_jax.workdir.folder import Workdir

_TRACED_STEPS = 5
_FLUSH_SECONDS = 30


class TrainingLog:
    """Use it in a `with` block. Every process must call it, and only the main one writes."""

    def __init__(self, workdir: Workdir, done: int, steps: int) -> None:
        """Opens the logs at step `done`, and drops what an earlier attempt logged after it."""
        self._open, self._workdir = contextlib.ExitStack(), workdir
        self._next_flush = 0.0
        self._on_main_process(lambda: self._start(done))
        if done:
            progress.note(f"Resuming after step {done} of {steps}.")
        self._show = self._open.enter_context(progress.showing("Compiling", steps, done, log=False))
        self._done, self._steps = done, steps
        self._tokens, self._seconds, self._timed_steps = 0, 0.0, 0
        self._last: float | None = None

    def _start(self, done: int) -> None:
        workdir = self._workdir
        if workdir.metrics.exists():  # its last line may be cut off
            os.truncate(workdir.metrics, workdir.metrics.read_bytes().rfind(b"\n") + 1)
        lines = workdir.logged()
        if lines and not done:
            progress.note("The last attempt stopped before its first checkpoint. Starting again.")
        write_jsonl(workdir.metrics, [each for each in lines if each.get("step", 0) <= done])
        workdir.tensorboard.mkdir(exist_ok=True)
        # SummaryWriter writes in a thread. On a full disk that thread dies, and the run hangs.
        self._board = EventsWriter(str(workdir.tensorboard.absolute() / "events"))
        self._open.callback(self._board.close)
        # This event makes TensorBoard drop the steps that are repeated.
        self._add_event(done + 1, session_log=SessionLog(status=SessionLog.START))

    def _on_main_process(self, write: Callable[[], None]) -> None:
        with hosts.together(), writing(f"The logs in {self._workdir.path}"):
            if hosts.is_main_process():
                write()

    def _add_event(self, step: int, **content: Any) -> None:
        self._board.write_event(Event(wall_time=time.time(), step=step, **content))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with writing(f"The logs in {self._workdir.path}"):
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
        self._on_main_process(lambda: self._write(step, values))

    def _write(self, step: int, values: dict[str, float]) -> None:
        values = {encodable(key): value for key, value in values.items()}
        shown = headlines(values)
        if self._timed_steps:
            values = values | {"tokens_per_second": self._tokens / self._seconds}
            left = (self._steps - step) * self._seconds / self._timed_steps
            shown += [f"{values['tokens_per_second']:,.0f} tokens/s", f"{left / 60:.1f} min left"]
            self._tokens, self._seconds, self._timed_steps = 0, 0.0, 0
        with self._workdir.metrics.open("a") as file:
            print(json.dumps({"step": step, **values}), file=file)
        for name, value in values.items():
            self._add_event(step, summary=scalar(name, value))
        if time.monotonic() >= self._next_flush:  # it waits for the disk
            self._board.flush()
            self._next_flush = time.monotonic() + _FLUSH_SECONDS
        progress.note(f"step {step}/{self._steps}  " + "  ".join(shown))


def headlines(values: dict[str, float]) -> list[str]:
    return [f"{key} {value:.4g}" for key, value in values.items() if key.endswith(HEADLINES)]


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
