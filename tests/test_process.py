import platform
import subprocess
import sys

import pytest

_PROGRAM = """
import ctypes, importlib.util
from kgplm_jax import process

importlib.util.find_spec = lambda name: None  # as on a machine without an accelerator
process.keep_freed_memory()
libc = ctypes.CDLL(None)
libc.malloc.restype = libc.sbrk.restype = ctypes.c_void_p
start = libc.sbrk(0)
libc.free(ctypes.c_void_p(libc.malloc(ctypes.c_size_t(3 * 10**9))))
print(libc.sbrk(0) - start)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the settings are glibc's")
def test_the_heap_keeps_a_freed_block_of_three_gigabytes():
    assert int(subprocess.check_output([sys.executable, "-c", _PROGRAM])) > 2.9e9
