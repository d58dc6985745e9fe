"""Makes the C library keep freed memory, which speeds up training on a CPU.

XLA allocates a step's working memory anew at every step. By default, glibc gives such large blocks
back to the system, which must then map and clear them again.
"""

import ctypes
import importlib.util
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # from malloc.h


def keep_freed_memory() -> None:
    """Call it before any thread starts. It changes the whole process, so only commands do."""
    has_accelerator = any(map(importlib.util.find_spec, ("jax_plugins", "libtpu")))
    if platform.libc_ver()[0] == "glibc" and not has_accelerator:
        for option, value in {
            _M_TRIM_THRESHOLD: -1,  # never: any threshold is at most 2 GB, less than a step uses
            _M_MMAP_MAX: 0,
            _M_ARENA_MAX: 1,
        }.items():
            ctypes.CDLL(None).mallopt(option, value)
