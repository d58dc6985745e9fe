"""Rotary position embeddings (RoPE, Su et al. 2021)."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int


def rotate(
    qkv: Float[Array, "batch length 3 heads size"],
    positions: Int[Array, "batch length"],
    base: float,
) -> Float[Array, "batch length 3 heads size"]:
    """Turns each pair (i, i + size / 2) of a query or a key by an angle that grows with position.

    The dot product of a query and a key then depends only on the distance between them.
    """
    size = qkv.shape[-1]
    frequencies = 1 / np.float32(base) ** (np.arange(0, size, 2, dtype=np.float32) / size)
    angles = positions[:, :, None, None, None] * np.tile(frequencies, 2)
    # The values are turned by 0, so that the three parts need not be split and joined again.
    is_turned = np.array([True, True, False])[:, None, None]
    cos = jnp.where(is_turned, jnp.cos(angles), 1)
    sin = jnp.where(is_turned, jnp.sin(angles), 0) * np.repeat([-1, 1], size // 2)
    # The barrier makes XLA compute these once, instead of once for each head.
    cos, sin = jax.lax.optimization_barrier((cos, sin))
    return (qkv * cos + jnp.roll(qkv, size // 2, axis=-1) * sin).astype(qkv.dtype)
