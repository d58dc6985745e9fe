"""Rotary position embeddings (RoPE, Su et al. 2021)."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

Angles = Float[Array, "batch length half_size"]


def angles(positions: Int[Array, "batch length"], size: int, base: float) -> tuple[Angles, Angles]:
    """Returns the cosines and the sines of angles that grow with the position."""
    frequencies = 1 / np.float32(base) ** (np.arange(0, size, 2, dtype=np.float32) / size)
    radians = positions[..., None] * frequencies
    return jnp.cos(radians), jnp.sin(radians)


def rotate(
    qkv: Float[Array, "batch length 3 heads size"], cos: Angles, sin: Angles
) -> Float[Array, "batch length 3 heads size"]:
    """Turns each pair (i, i + size / 2) of a query or a key by its angle.

    The dot product of a query and a key then depends only on the distance between them.
    """
    # The values are turned by 0, so that the three parts need not be split and joined again.
    is_turned = np.array([True, True, False])[:, None, None]
    cos, sin = cos[:, :, None, None], sin[:, :, None, None]
    return _turn(qkv, jnp.where(is_turned, cos, 1), jnp.where(is_turned, sin, 0))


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
