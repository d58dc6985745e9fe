"""Self-attention within the pieces of a packed row."""

import functools
from typing import Literal

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, UInt32

from kgplm_jax import sharding
from kgplm_jax.models import dropout, flash, splash

Kernel = Literal["plain", "fused", "splash"]


def attend(
    qkv: Float[Array, "batch length 3 heads size"],
    segments: Int[Array, "batch length"],
    seeds: dropout.Seeds | None,
    rate: float,
    kernel: Kernel,
    causal: bool = False,
) -> Float[Array, "batch length heads size"]:
    """Each token attends to its own segment. Plain and fused drop the very same weights."""
    batch, length, _, heads, _ = qkv.shape
    noise = None
    if seeds is not None and rate > 0:
        noise = dropout.words(seeds, heads * 2 * length).reshape(batch, heads, 2, length)
    if kernel == "splash":
        assert noise is None, "splash attention has no dropout"
        return sharding.on_own_rows(functools.partial(splash.attend, causal=causal))(qkv, segments)
    if kernel == "fused":
        fused = functools.partial(flash.attend, rate=rate, causal=causal)
        return sharding.on_own_rows(fused)(qkv, segments, noise)
    return _plain(qkv, segments, noise, rate, causal)


def _plain(
    qkv: Float[Array, "batch length 3 heads size"],
    segments: Int[Array, "batch length"],
    noise: UInt32[Array, "batch heads 2 length"] | None,
    rate: float,
    causal: bool,
) -> Float[Array, "batch length heads size"]:
    query, key, value = qkv.transpose(2, 0, 3, 1, 4)
    scores = jnp.einsum("bhqd,bhkd->bhqk", query, key, preferred_element_type=jnp.float32)
    # Padding attends to padding, so that no softmax is empty.
    visible = segments[:, None, :, None] == segments[:, None, None, :]
    if causal:
        visible &= jnp.tri(segments.shape[1], dtype=bool)
    weights = jax.nn.softmax(jnp.where(visible, scores * query.shape[-1] ** -0.5, -jnp.inf))
    if noise is not None:
        kept = dropout.keeps(noise[:, :, 0, :, None], noise[:, :, 1, None, :], rate)
        weights = jnp.where(kept, weights * (1 / (1 - rate)), 0)
    return jnp.einsum("bhqk,bhkd->bhqd", weights.astype(value.dtype), value).swapaxes(1, 2)
