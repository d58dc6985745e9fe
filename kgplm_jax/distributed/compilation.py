"""Keeps compiled programs on disk, so that a resumed run or a second process starts quickly."""

import jax

from data_prep.common import cache

_CACHE_BYTES = 2**31
_WORTH_KEEPING_SECONDS = 0.05


def cache_programs() -> None:
    """A cache that the user has set is kept.

    A distributed run gets no cache: only the main process writes it, and would wait for the others.
    """
    if jax.process_count() == 1 and not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(cache.folder() / "compiled"))
        jax.config.update("jax_compilation_cache_max_size", _CACHE_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", _WORTH_KEEPING_SECONDS)
