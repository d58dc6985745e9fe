"""Dropout whose mask is computed cheaply from one seed per row of the batch.

A mask over (i, j) needs 32 random bits for each i and for each j. An element then costs three
integer operations (Threefry: about a hundred), and a fused kernel can rebuild any tile of the mask.
A row's masks do not depend on other rows, so sharding and gradient accumulation do not change them.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, UInt32

Seeds = UInt32[Array, " batch"]

_GOLDEN = np.uint32(0x9E3779B1)  # odd, and close to 2³² over the golden ratio


def random_bits(seeds: UInt32[Array, "*shape"], count: int) -> UInt32[Array, "*shape count"]:
    """Returns `count` random uint32s per seed, by hashing a counter (MurmurHash3's finalizer)."""
    x = seeds[..., None] + _GOLDEN * jnp.arange(1, count + 1, dtype=jnp.uint32)
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)


def split(seeds: Seeds | None, count: int) -> list[Seeds | None]:
    """Returns `count` independent seeds per row. None, which turns dropout off, stays None."""
    return [None] * count if seeds is None else list(random_bits(seeds, count).T)


def keeps(
    row: UInt32[Array, "..."], column: UInt32[Array, "..."], rate: float
) -> Bool[Array, "..."]:
    """Returns whether to keep an element, given the random bits of its row and its column."""
    return (row ^ column) * _GOLDEN >= np.uint32(rate * 2**32)


def dropout(
    x: Float[Array, "batch length width"], seeds: Seeds | None, rate: float
) -> Float[Array, "batch length width"]:
    return x if seeds is None or rate == 0 else _dropout(x, seeds, rate)


def _drop(x: Array, seeds: Seeds, rate: float) -> Array:
    _, length, width = x.shape
    rows, columns = jnp.split(random_bits(seeds, length + width), [length], axis=1)
    kept = keeps(rows[:, :, None], columns[:, None, :], rate)
    # The scale is applied in float32: in bfloat16, 1 / 0.9 is wrong by 0.2%.
    return jnp.where(kept, x.astype(jnp.float32) * (1 / (1 - rate)), 0).astype(x.dtype)


def _forward(x: Array, seeds: Seeds, rate: float) -> tuple[Array, Seeds]:
    return _drop(x, seeds, rate), seeds


def _backward(rate: float, seeds: Seeds, d_y: Array) -> tuple[Array, None]:
    # The barrier makes XLA recompute the mask, instead of keeping it from the forward pass.
    d_y, seeds = jax.lax.optimization_barrier((d_y, seeds))
    return _drop(d_y, seeds, rate), None


_dropout = jax.custom_vjp(_drop, nondiff_argnums=(2,))
_dropout.defvjp(_forward, _backward)
