"""How far a pass is, and the time left: a bar on a terminal, and a line a minute in a log."""

import contextlib
import datetime
import time
from collections.abc import Callable, Iterator

LOG_EVERY_SECONDS = 60.0


@contextlib.contextmanager
def showing(name: str | None, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with how much of `total` is done. Without a name it is silent."""
    if name is None:
        yield lambda done: None
        return
    from rich import progress  # Workers start sooner without it.
    from rich.console import Console

    console = Console(stderr=True)
    is_live = console.is_terminal or console.is_jupyter
    columns = *progress.Progress.get_default_columns(), progress.TimeElapsedColumn()
    bar = progress.Progress(
        *columns,
        console=console,
        transient=True,
        disable=not is_live,
        speed_estimate_period=300,
    )
    task = bar.add_task(name, total=total)
    logged = time.monotonic()

    def update(done: int) -> None:
        nonlocal logged
        bar.update(task, completed=done)
        seconds = bar.tasks[0].time_remaining
        is_due = time.monotonic() - logged >= LOG_EVERY_SECONDS
        if is_due and seconds is not None and not is_live:
            logged = time.monotonic()
            left = datetime.timedelta(seconds=round(seconds))
            console.print(f"{name}: {bar.tasks[0].percentage:.0f}%, {left} left", highlight=False)

    with bar if is_live else contextlib.nullcontext():
        yield update
