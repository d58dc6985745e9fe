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
    # The values are turned by 0, so that the three parts need not be split and joined again.
    angles = positions[:, :, None, None, None] * frequencies
    is_turned = np.array([True, True, False])[:, None, None]
    cos, sin = jnp.where(is_turned, jnp.cos(angles), 1), jnp.where(is_turned, jnp.sin(angles), 0)
    return _turn(qkv, cos, sin)


def _forward(x: Array, cos: Array, sin: Array) -> tuple[Array, tuple[Array, Array]]:
    # The barrier makes XLA compute the rotation matrices once, instead of once for each head.
    left, right = jax.lax.optimization_barrier(
        (jnp.stack([cos, sin], -2), jnp.stack([-sin, cos], -2))
    )
    # Swapping the halves with a concatenation would keep a CPU from using vector instructions.
    halves = x.reshape(*x.shape[:-1], 2, -1)
    turned = halves[..., :1, :] * left + halves[..., 1:, :] * right
    return turned.astype(x.dtype).reshape(x.shape), (cos, sin)


def _backward(saved: tuple[Array, Array], d_y: Array) -> tuple[Array, None, None]:
    """Turns the gradient back, which is faster than what autodiff derives."""
    cos, sin = saved
    return _forward(d_y, cos, -sin)[0], None, None


_turn = jax.custom_vjp(lambda x, cos, sin: _forward(x, cos, sin)[0])
_turn.defvjp(_forward, _backward)
