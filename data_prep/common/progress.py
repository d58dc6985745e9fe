"""Progress bars and messages on standard error."""

import contextlib
import datetime
import sys
import time
import warnings
from collections.abc import Callable, Iterator

from data_prep.common.errors import KgplmWarning, respelled
from data_prep.common.plain_text import printable

LOG_EVERY_SECONDS = 60.0

is_silent = False  # True in all but the main process of a distributed run


def note(text: str) -> None:
    """Prints a line on standard error, above any progress bar. A warning is one of Python's."""
    if is_silent:
        return
    text = printable(respelled(text))
    if text.startswith("warning: "):  # Without a registry, it is shown every time.
        warnings.warn_explicit(text.removeprefix("warning: "), KgplmWarning, "kgplm_jax", 0)
    else:
        print(text, file=sys.stderr)


def expect(work: str, seconds: float) -> None:
    """Says how long the work should take, if that is long."""
    if (minutes := seconds / 60) > 1.5:
        about = float(f"{minutes:.2g}" if minutes > 10 else round(minutes))
        note(f"{work} should take about {about:,.0f} minutes.")


@contextlib.contextmanager
def showing(
    name: str | None, total: int | None, start: int = 0, log: bool = True
) -> Iterator[Callable[..., None]]:
    """Yields `update(done, new_name=None)`. Without a `name`, nothing is shown.

    A terminal or notebook gets a bar. With `log`, any other output gets one line a minute.
    """
    if name is None or is_silent:
        yield lambda *_: None
        return
    from rich import progress  # imported late, so that worker processes start sooner
    from rich.console import Console

    console = Console(stderr=True)
    is_live = console.is_terminal or console.is_jupyter
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        *progress.Progress.get_default_columns()[1:],
        progress.TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not is_live,
        speed_estimate_period=600,
    )
    task, logged = bar.add_task(printable(name), total=total, completed=start), time.monotonic()

    def update(done: int, new_name: str | None = None) -> None:
        nonlocal logged
        bar.update(task, completed=done, description=new_name and printable(new_name))
        is_due = log and not is_live and time.monotonic() - logged >= LOG_EVERY_SECONDS
        if is_due and (seconds := bar.tasks[0].time_remaining) is not None:
            logged, left = time.monotonic(), datetime.timedelta(seconds=round(seconds))
            note(f"{name}: {bar.tasks[0].percentage:.0f}%, {left} left")

    with bar if is_live else contextlib.nullcontext():
        yield update
