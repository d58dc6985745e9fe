"""Detects SIGTERM, which a scheduler sends shortly before it preempts the machine."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator

from jax.experimental.multihost_utils import reached_preemption_sync_point

from kgplm_jax.distributed import hosts

EXIT_STATUS = 128 + signal.SIGTERM  # as if killed by the signal, so a scheduler restarts the run


@contextlib.contextmanager
def watch() -> Iterator[Callable[[int], bool]]:
    """Yields a function to call after each step. It returns True if the run must save and stop."""
    if hosts.is_distributed():
        # JAX catches the signal on any process, and picks a step that no process has passed yet.
        yield reached_preemption_sync_point
    elif threading.current_thread() is not threading.main_thread():
        yield lambda step: False  # only the main thread can handle signals
    else:
        asked = threading.Event()
        previous = signal.signal(signal.SIGTERM, lambda *_: asked.set())
        try:
            yield lambda step: asked.is_set()
        finally:
            signal.signal(signal.SIGTERM, previous or signal.SIG_DFL)
