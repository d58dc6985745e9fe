"""SIGTERM, which a scheduler sends shortly before it takes the machine."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator

from jax.experimental.multihost_utils import reached_preemption_sync_point

from kgplm_jax.distributed import hosts

EXIT_STATUS = 128 + signal.SIGTERM  # as if it had killed us, so that a scheduler starts us again


@contextlib.contextmanager
def watch() -> Iterator[Callable[[int], bool]]:
    """Yields the question to ask after every step: is this the last before we are stopped?"""
    if hosts.is_distributed():
        # JAX catches the signal on any process, and picks a step that none has passed.
        yield reached_preemption_sync_point
    elif threading.current_thread() is not threading.main_thread():
        yield lambda step: False  # signals are the embedding program's business
    else:
        asked = threading.Event()
        previous = signal.signal(signal.SIGTERM, lambda *_: asked.set())
        try:
            yield lambda step: asked.is_set()
        finally:
            signal.signal(signal.SIGTERM, previous or signal.SIG_DFL)
