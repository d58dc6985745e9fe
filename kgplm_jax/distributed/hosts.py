"""Coordinates the processes of a run, on one host or many. The main process writes the files.

With one process, nothing here loads JAX.
"""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import TypeVar

from data_prep.common import progress
from data_prep.common.errors import UserError, explain
from kgplm_jax.config import MeshConfig

Tree = TypeVar("Tree")

_MESSAGE_BYTES = 2048  # longer messages to the other processes are cut


def join(config: MeshConfig) -> None:
    """Waits until all processes have started. Missing settings are taken from the launcher."""
    if config.processes == 1 or is_distributed():
        return
    import jax

    by_hand = config.process is not None
    try:
        jax.distributed.initialize(
            config.coordinator or None,
            config.processes if by_hand else None,
            config.process,
            cluster_detection_method="deactivate" if by_hand else None,
        )
    except ValueError as error:
        raise UserError(
            f"mesh.processes is {config.processes}, but no launcher says where they are ({error}) "
            "Start them with Slurm or on a TPU pod, or set mesh.coordinator and mesh.process."
        ) from None
    progress.is_silent = not is_main_process()


def is_distributed() -> bool:
    jax = sys.modules.get("jax")
    return jax is not None and jax.distributed.is_initialized() and jax.process_count() > 1


def is_main_process() -> bool:
    return not is_distributed() or sys.modules["jax"].process_index() == 0


def exchange(text: str) -> list[str]:
    """Waits for all processes, and returns the `text` of each."""
    if not is_distributed():
        return [text]
    import numpy as np
    from jax.experimental.multihost_utils import process_allgather

    own = text.encode(errors="replace")[:_MESSAGE_BYTES].ljust(_MESSAGE_BYTES, b"\0")
    every = process_allgather(np.frombuffer(own, np.uint8))
    return [each.tobytes().rstrip(b"\0").decode(errors="ignore") for each in every]


@contextlib.contextmanager
def together() -> Iterator[None]:
    """Raises one process's error in all processes, so that none waits forever."""
    try:
        yield
    except Exception as error:
        if mistake := explain(error):
            exchange(mistake)
        raise
    if mistake := next(filter(None, exchange("")), None):
        raise UserError(mistake)


def on_main_process(action: Callable[[], object]) -> None:
    """Every process calls this. The main one runs `action`, and the others wait for it."""
    with together():
        if is_main_process():
            action()


def gather(tree: Tree) -> Tree:
    """Returns the full arrays on every process. All processes must call this together."""
    if not is_distributed():
        return tree
    from jax.experimental.multihost_utils import process_allgather

    return process_allgather(tree, tiled=True)
