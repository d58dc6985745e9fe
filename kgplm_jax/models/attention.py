"""Self-attention within the segments of a packed row.

Every kernel reads one array, `qkv`. For each head of keys it has these parts: the group of queries
that share it, then the key, and then the value. Without grouping there are three parts. In the
output, the heads of one group are neighbours, as in `transformers`.
"""

import contextlib
import functools
from typing import Literal

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from kgplm_jax.distributed import sharding
from kgplm_jax.models import dropout
from kgplm_jax.models.kernels import plain

Kernel = Literal["plain", "fused", "splash"]


def attend(
    qkv: Float[Array, "batch length parts key_heads size"],
    segments: Int[Array, "batch length"],
    seeds: dropout.Seeds | None,
    rate: float,
    kernel: Kernel,
    causal: bool = False,
    window: int | None = None,
) -> Float[Array, "batch length heads size"]:
    """Each token attends to its own segment. Plain and fused use the same dropout mask.

    With a `window`, it attends to at most that many tokens on each side. Time and memory then grow
    with the window, and only linearly with the row.
    """
    batch, length, parts, key_heads, _ = qkv.shape
    heads, noise = (parts - 2) * key_heads, None
    if seeds is not None and rate > 0:
        noise = dropout.random_bits(seeds, heads * 2 * length).reshape(batch, heads, 2, length)
    if kernel == "plain":
        return plain.attend(qkv, segments, noise, rate, causal, window)
    # A kernel is imported only when chosen, since not every version of JAX has its backend.
    if kernel == "splash":
        from kgplm_jax.models.kernels import splash

        assert noise is None, "splash attention has no dropout"
        function = functools.partial(splash.attend, causal=causal, window=window)
        arrays: list[Array | None] = [qkv, segments]
    else:
        from kgplm_jax.models.kernels import flash

        function = functools.partial(flash.attend, rate=rate, causal=causal, window=window)
        arrays = [qkv, segments, noise]
    # Evaluation asks for the highest precision. A TPU kernel refuses that for bfloat16.
    is_bfloat16 = qkv.dtype == jnp.bfloat16
    with jax.default_matmul_precision("default") if is_bfloat16 else contextlib.nullcontext():
        return sharding.on_own_rows(function)(*arrays)


def attend_to(
    queries: Float[Array, "batch length group key_heads size"],
    keys: Float[Array, "batch key_heads places size"],
    values: Float[Array, "batch key_heads places size"],
    visible: Bool[Array, "batch length places"],
) -> Float[Array, "batch length heads size"]:
    """Attends with any mask, for inference. A query must see some key."""
    batch, length, group, key_heads, size = queries.shape
    rows = queries.transpose(0, 3, 1, 2, 4).reshape(batch, key_heads, -1, size)
    scores = jnp.matmul(rows, keys.mT, preferred_element_type=jnp.float32) * size**-0.5
    weights = jax.nn.softmax(jnp.where(visible.repeat(group, 1)[:, None], scores, -jnp.inf))
    mixed = (weights.astype(values.dtype) @ values).reshape(batch, key_heads, length, group, size)
    return mixed.swapaxes(1, 2).reshape(batch, length, -1, size)
