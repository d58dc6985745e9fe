"""Settings of the whole process that make a command faster. Python calls leave them alone."""

import ctypes
import gc
import importlib.util
import platform
import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

from data_prep import options

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # from malloc.h
_is_command = False


def tune() -> None:
    """Call it before any thread starts."""
    global _is_command
    _is_command = True
    keep_freed_memory()
    gc.set_threshold(50_000)  # importing and tracing make many objects, and little garbage
    sys.meta_path[:] = [_WithoutTorch if each is PathFinder else each for each in sys.meta_path]


def workers() -> int:
    """A Python call gets one, since its script may lack a __main__ guard."""
    return options.cores() if _is_command else 1


class _WithoutTorch(PathFinder):
    """Nothing here needs PyTorch, but two libraries spend seconds importing it if they find it."""

    @classmethod
    def find_spec(cls, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return None if fullname == "torch" else super().find_spec(fullname, path, target)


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
