"""What this machine's processor can do."""

import functools
from pathlib import Path

_CPU_INFO = Path("/proc/cpuinfo")


@functools.cache
def has_bfloat16() -> bool:
    """Whether it multiplies matrices in bfloat16, by the flags that Linux reports for x86."""
    flags = _CPU_INFO.read_text().split() if _CPU_INFO.exists() else []
    return "avx512_bf16" in flags or "amx_bf16" in flags
