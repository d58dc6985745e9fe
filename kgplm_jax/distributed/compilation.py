"""How programs are compiled: with which options on a GPU, and with a cache on disk.

The options belong to each of our programs, not to the process, so other JAX code is not affected.
"""

import functools
import os
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
from jax.extend.core import get_opaque_trace_state

from data_prep.common import cache
from kgplm_jax.distributed import sharding

_CACHE_BYTES = 2**31
_WORTH_KEEPING_SECONDS = 0.05

_GPU_OPTIONS: dict[str, bool | int] = {
    # XLA would try dozens of Triton kernels for each new shape of product, for up to a minute a
    # program. cuBLAS is as fast, and it fuses the bias.
    "xla_gpu_enable_triton_gemm": False,
    # Merging the products of two forward passes that share a weight would copy their activations.
    "xla_gpu_dot_merger_threshold_mb": 0,
    # By default, FSDP's gradients are combined into one collective, which starts only at the end.
    "xla_gpu_reduce_scatter_combine_threshold_bytes": 2**22,
}
_FOR_A_QUICK_START = {"xla_gpu_autotune_level": 0}
_FOR_A_LONG_RUN = {"xla_gpu_graph_min_graph_size": 1}  # even short runs of kernels are CUDA graphs


def options(platform: str, is_long: bool = False) -> dict[str, bool | int]:
    """Returns XLA's options, without those that `XLA_FLAGS` sets.

    Only the step of a long run lets cuBLAS time its algorithms, which gains 3%.
    """
    if platform not in sharding.GPU_PLATFORMS:
        return {}
    flags = os.environ.get("XLA_FLAGS", "")
    words = shlex.split(Path(flags).read_text() if os.path.isfile(flags) else flags)
    given = {word.lstrip("-").partition("=")[0] for word in words}
    ours = _GPU_OPTIONS | (_FOR_A_LONG_RUN if is_long else _FOR_A_QUICK_START)
    return {name: value for name, value in ours.items() if name not in given}


def jit(function: Callable[..., Any], **keywords: Any) -> Callable[..., Any]:
    """`jax.jit` with our `options`. Every program of the package is made by this, or has them."""

    @functools.cache
    def compiled(platform: str) -> Callable[..., Any]:
        return jax.jit(function, compiler_options=options(platform), **keywords)

    @functools.wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        # Only the outermost program may have options.
        return compiled("" if _is_tracing() else jax.default_backend())(*arguments, **named)

    return call


def _is_tracing() -> bool:
    now = get_opaque_trace_state()
    with jax.core.eval_context():
        return now != get_opaque_trace_state()


def cache_programs() -> None:
    """Keeps compiled programs on disk for the next process. A cache that the user has set is kept.

    A distributed run gets no cache: only the main process writes it, and would wait for the others.
    """
    if jax.process_count() == 1 and not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(cache.folder() / "compiled"))
        jax.config.update("jax_compilation_cache_max_size", _CACHE_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", _WORTH_KEEPING_SECONDS)
