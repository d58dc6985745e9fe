"""What a run shows as it trains: a progress bar, `metrics.jsonl`, TensorBoard and a profile."""

import contextlib
import json
import os
import time
from collections.abc import Iterable, Iterator
from typing import Any, Self

import jax
from rich import progress
from rich.console import Console
from tensorboardX import SummaryWriter

from kgplm_jax import hosts
from kgplm_jax.display import HEADLINES
from kgplm_jax.workdir import Workdir, write_lines

_TRACED_STEPS = 5


class Logbook:
    """Of several processes, only the lead writes and shows anything."""

    def __init__(self, workdir: Workdir, done: int, steps: int) -> None:
        """Opens the logs after step `done`. What an earlier try logged past that is dropped."""
        self._leads, self._open, lines = hosts.leads(), contextlib.ExitStack(), []
        if self._leads:
            if workdir.metrics.exists():  # its last line may be cut off
                os.truncate(workdir.metrics, workdir.metrics.read_bytes().rfind(b"\n") + 1)
            lines = workdir.logged()
            write_lines(workdir.metrics, [each for each in lines if each.get("step", 0) <= done])
            self._file = self._open.enter_context(workdir.metrics.open("a"))
            self._board = self._open.enter_context(
                SummaryWriter(str(workdir.tensorboard), purge_step=done + 1, flush_secs=30)
            )
        console = Console(
            stderr=True, highlight=False, markup=False, soft_wrap=True, quiet=not self._leads
        )
        self._bar = progress.Progress(
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TextColumn("{task.description}"),
            progress.TimeRemainingColumn(),
            console=console,
            speed_estimate_period=600,
            disable=not console.is_terminal,
        )
        self._task = self._bar.add_task("compiling", total=steps, completed=done)
        if done:
            self.say(f"Resuming after step {done} of {steps}.")
        elif lines:
            self.say("The last try stopped before its first checkpoint, so this one starts anew.")
        self._steps = steps
        self._tokens, self._seconds, self._timed_steps = 0, 0.0, 0
        self._last: float | None = None

    def __enter__(self) -> Self:
        if not self._bar.disable:
            self._open.enter_context(self._bar)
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
            self._bar.update(
                self._task, description=f"{self._tokens / self._seconds:,.0f} tokens/s"
            )
        self._last = now
        self._bar.advance(self._task)

    def restart_clock(self) -> None:
        """Keeps the time since the last step, spent on evaluation, out of the speed."""
        self._last = time.perf_counter()

    def write(self, step: int, values: dict[str, float]) -> None:
        if not self._leads:
            return
        shown = [
            f"{name} {value:.4g}" for name, value in values.items() if name.endswith(HEADLINES)
        ]
        if self._timed_steps:
            values = values | {"tokens_per_second": self._tokens / self._seconds}
            if self._bar.disable:
                left = (self._steps - step) * self._seconds / self._timed_steps
                shown += [
                    f"{values['tokens_per_second']:,.0f} tokens/s",
                    f"{left / 60:.1f} min left",
                ]
            self._tokens, self._seconds, self._timed_steps = 0, 0.0, 0
        print(json.dumps({"step": step, **values}), file=self._file, flush=True)
        for name, value in values.items():
            self._board.add_scalar(name, value, step)
        self.say(f"step {step}/{self._steps}  " + "  ".join(shown))

    def say(self, text: str) -> None:
        self._bar.console.print(text)


def traced(
    steps: Iterable[tuple[int, Any]], first: int | None, workdir: Workdir
) -> Iterator[tuple[int, Any]]:
    """Passes numbered steps on, and has XProf record a few from `first`."""
    with contextlib.ExitStack() as trace:
        for step, batch in steps:
            if step == first and hosts.leads():
                trace.enter_context(jax.profiler.trace(workdir.tensorboard))
            elif step - _TRACED_STEPS == first:
                trace.close()
            with jax.profiler.StepTraceAnnotation("train", step_num=step):
                yield step, batch
