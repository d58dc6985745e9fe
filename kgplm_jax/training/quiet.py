"""Hides the tracebacks that Orbax's threads print after a checkpoint could not be written or read.

There is one for each array, and some arrive long after the failure, so the filters stay in place.
The failure itself still reaches the caller.
"""

import functools
import logging
import sys
import traceback
import warnings
from typing import Any


@functools.cache
def hide_repeated_errors() -> None:
    for name in ("absl", "asyncio"):
        logging.getLogger(name).addFilter(_is_news)
    print_unraisable = sys.unraisablehook

    def unraisable(event: Any) -> None:
        if not (_is_from_orbax(event.exc_value) or _is_late_write(event.exc_value)):
            print_unraisable(event)

    sys.unraisablehook = unraisable
    # On a full disk, JAX warns about each compiled function. A run does not need that cache.
    warnings.filterwarnings("ignore", "Error writing persistent compilation cache")
    # After one write fails, Orbax drops those that it had not started.
    warnings.filterwarnings("ignore", "coroutine 'async_serialize.*' was never awaited")


def _is_news(record: logging.LogRecord) -> bool:
    return not (record.exc_info and _is_from_orbax(record.exc_info[1]))


def _is_from_orbax(error: BaseException | None) -> bool:
    return error is not None and ("orbax" in _modules(error) or "OCDBT database" in str(error))


def _is_late_write(error: BaseException) -> bool:
    """TensorStore reports a finished write to the event loop, which the first failure closed."""
    return str(error) == "Event loop is closed" and _modules(error) == {"asyncio"}


def _modules(error: BaseException) -> set[str]:
    frames = traceback.walk_tb(error.__traceback__)
    return {frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in frames}
