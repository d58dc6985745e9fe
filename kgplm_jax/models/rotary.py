"""Rotary position embeddings (RoPE, Su et al. 2021)."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from kgplm_jax.models.architecture import RotaryScaling

Angles = Float[Array, "batch length half_size"]


def angles(
    positions: Int[Array, "batch length"],
    size: int,
    base: float,
    scaling: RotaryScaling | None = None,
) -> tuple[Angles, Angles]:
    """Returns the cosines and the sines of angles that grow with the position."""
    frequencies = 1 / np.float32(base) ** (np.arange(0, size, 2, dtype=np.float32) / size)
    if scaling:
        kept = _kept_share(frequencies, base, scaling)
        frequencies = (frequencies * (kept + (1 - kept) / scaling.factor)).astype(np.float32)
    radians, amplitude = positions[..., None] * frequencies, scaling.amplitude if scaling else 1
    return amplitude * jnp.cos(radians), amplitude * jnp.sin(radians)


def _kept_share(frequencies: np.ndarray, base: float, scaling: RotaryScaling) -> np.ndarray:
    """Returns 1 for a frequency that is kept, and 0 for one that is slowed in full."""
    if scaling.kind == "linear":
        return np.zeros_like(frequencies)
    ends, most_turns = [scaling.few_turns, scaling.many_turns], scaling.first_length / (2 * np.pi)
    if scaling.kind == "llama3":
        return np.interp(frequencies * most_turns, ends, [0, 1])
    # YaRN (Peng et al. 2023) blends by the pair's number, between whole numbers.
    slow, fast = len(frequencies) * np.log(most_turns / np.array(ends)) / np.log(base)
    first, last = max(np.floor(fast), 0), min(np.ceil(slow), 2 * len(frequencies) - 1)
    return 1 - ((np.arange(len(frequencies)) - first) / (last - first or 1e-3)).clip(0, 1)


def rotate(
    qkv: Float[Array, "batch length parts key_heads size"], cos: Angles, sin: Angles
) -> Float[Array, "batch length parts key_heads size"]:
    """Turns each pair (i, i + size / 2) of a query or a key by its angle.

    The dot product of a query and a key then depends only on the distance between them.
    """
    # The values are turned by 0, so that the parts need not be split and joined again.
    is_turned = np.arange(qkv.shape[2])[:, None, None] < qkv.shape[2] - 1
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
