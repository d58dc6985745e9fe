"""Several processes, on one host or many, as one run. The first, the lead, writes the files.

With one process, nothing here loads JAX.
"""

import contextlib
import sys
from collections.abc import Iterator
from typing import TypeVar

from data_prep.errors import UserError
from kgplm_jax.config import Mesh

Tree = TypeVar("Tree")

_MOST_BYTES = 2048  # of a message to the others


def join(config: Mesh) -> None:
    """Waits until all processes have started. A launcher's settings fill in what is not given."""
    if config.processes == 1 or several():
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


def several() -> bool:
    jax = sys.modules.get("jax")
    return jax is not None and jax.distributed.is_initialized() and jax.process_count() > 1


def leads() -> bool:
    return not several() or sys.modules["jax"].process_index() == 0


def exchange(text: str) -> list[str]:
    """The `text` of every process, once all have come this far."""
    if not several():
        return [text]
    import numpy as np
    from jax.experimental.multihost_utils import process_allgather

    own = text.encode(errors="replace")[:_MOST_BYTES].ljust(_MOST_BYTES, b"\0")
    every = process_allgather(np.frombuffer(own, np.uint8))
    return [each.tobytes().rstrip(b"\0").decode(errors="ignore") for each in every]


@contextlib.contextmanager
def together() -> Iterator[None]:
    """A mistake that one process meets in here ends all, where the others would wait for it."""
    try:
        yield
    except (UserError, OSError) as error:
        exchange(str(error))
        raise
    if mistake := next(filter(None, exchange("")), None):
        raise UserError(mistake)


def collect(tree: Tree) -> Tree:
    """Arrays that every process can read whole. All must ask at once."""
    if not several():
        return tree
    from jax.experimental.multihost_utils import process_allgather

    return process_allgather(tree, tiled=True)
