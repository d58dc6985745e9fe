"""Attention and the layers around it: in plain array operations, and fused for GPUs and TPUs.

Only this folder uses Pallas. A fused kernel is imported when it is chosen, so everything else runs
on a JAX that lacks its backend.
"""

import importlib.util


def has_triton() -> bool:
    return importlib.util.find_spec("jax.experimental.pallas.triton") is not None
