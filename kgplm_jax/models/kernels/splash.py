"""Splash attention, JAX's fused kernel for TPUs, on packed rows. It has no dropout.

Without a TPU it runs in Pallas's interpreter, for tests.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental.pallas.ops.tpu import splash_attention as splash
from jaxtyping import Array, Float, Int

from kgplm_jax.distributed import sharding

_LANES = 128  # the kernel's blocks are multiples of this
_LARGEST_BLOCK = 512


def attend(
    qkv: Float[Array, "batch length parts key_heads size"],
    segments: Int[Array, "batch length"],
    causal: bool,
    window: int | None,
) -> Float[Array, "batch length heads size"]:
    batch, length, parts, key_heads, size = qkv.shape
    heads, more = (parts - 2) * key_heads, -length % _LANES
    qkv = jnp.pad(qkv, [(0, 0), (0, more), (0, 0), (0, 0), (0, 0)])
    segments = jnp.pad(segments, [(0, 0), (0, more)], constant_values=-1)
    shape = (length + more,) * 2
    if window is None:
        block = math.gcd(length + more, _LARGEST_BLOCK)
        mask: splash.Mask = (splash.CausalMask if causal else splash.FullMask)(shape)
        backward: dict[str, Any] = {"use_fused_bwd_kernel": True}
    else:
        block = _LANES
        mask = splash.LocalMask(shape, (window, 0 if causal else window), offset=0)
        # The fused backward kernel visits every pair of blocks, and writes a gradient for each.
        backward = {"block_q_dq": block, "block_kv_dq": block}
    kernel = splash.make_splash_mha_single_device(
        splash.MultiHeadMask([mask] * heads),
        block_sizes=splash.BlockSizes(
            block, block, block_q_dkv=block, block_kv_dkv=block, **backward
        ),
        interpret=sharding.platform() != "tpu",
    )
    by_head = qkv.transpose(0, 3, 2, 1, 4)
    query = by_head[:, :, :-2].reshape(batch, heads, -1, size)
    key, value = by_head[:, :, -2], by_head[:, :, -1]
    mixed = jax.vmap(kernel)(query * size**-0.5, key, value, splash.SegmentIds(segments, segments))
    return mixed.swapaxes(1, 2)[:, :length]
