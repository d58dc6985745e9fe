"""Settings of the whole process that make a command faster. Python calls leave them alone."""

import ctypes
import gc
import importlib.util
import platform
import sys

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # from malloc.h


def tune() -> None:
    """Call it before any thread starts."""
    keep_freed_memory()
    gc.set_threshold(50_000)  # importing and tracing make many objects, and little garbage
    # Nothing here needs PyTorch, but two libraries spend seconds importing it if they can.
    sys.modules.setdefault("torch", None)  # type: ignore[arg-type]


def keep_freed_memory() -> None:
    """XLA allocates a step's working memory anew at every step, on a CPU.

    By default, glibc gives such large blocks back to the system, which must clear them again.
    """
    has_accelerator = any(map(importlib.util.find_spec, ("jax_plugins", "libtpu")))
    if platform.libc_ver()[0] == "glibc" and not has_accelerator:
        for option, value in {
            _M_TRIM_THRESHOLD: -1,  # never: any threshold is at most 2 GB, less than a step uses
            _M_MMAP_MAX: 0,
            _M_ARENA_MAX: 1,
        }.items():
            ctypes.CDLL(None).mallopt(option, value)
