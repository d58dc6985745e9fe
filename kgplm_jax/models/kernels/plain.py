"""Attention in plain array operations, for any device.

The backward pass is written by hand, as in FlashAttention. It keeps one [length, length] array per
head from the forward pass, while autodiff would keep three and the dropout mask.
"""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, UInt32

from kgplm_jax.models import dropout
from kgplm_jax.models.matmul import a_b, a_bt, at_b

Noise = UInt32[Array, "batch heads 2 length"]


def attend(
    qkv: Float[Array, "batch length 3 heads size"],
    segments: Int[Array, "batch length"],
    noise: Noise | None,
    rate: float,
    causal: bool,
) -> Float[Array, "batch length heads size"]:
    """Attends within each segment. `noise` holds the queries' and keys' random bits for dropout."""
    return _attend(qkv, segments, noise, 0.0 if noise is None else rate, causal)


def _forward(
    qkv: Array, segments: Array, noise: Noise | None, rate: float, causal: bool
) -> tuple[Array, tuple]:
    query, key, value = (qkv[:, :, part].swapaxes(1, 2) for part in range(3))
    # Padding attends to padding, so that no softmax is empty.
    visible = segments[:, None, :, None] == segments[:, None, None, :]
    if causal:
        visible &= jnp.tri(segments.shape[1], dtype=bool)
    scores = jnp.where(visible, a_bt(query, key, jnp.float32) * query.shape[-1] ** -0.5, -jnp.inf)
    weights = jnp.exp(scores - scores.max(-1, keepdims=True)).astype(qkv.dtype)
    # The softmax's divisor and the dropout's scale are applied to the result, which is smaller.
    scale = 1 / (weights.sum(-1, keepdims=True, dtype=jnp.float32) * (1 - rate))
    out = (a_b(_drop(weights, noise, rate), value, jnp.float32) * scale).astype(qkv.dtype)
    return out.swapaxes(1, 2), (query, key, value, noise, weights, scale, out)


def _backward(rate: float, causal: bool, saved: tuple, d_out: Array) -> tuple[Array, None, None]:
    query, key, value, noise, weights, scale, out = saved
    dtype = value.dtype
    d_out = (d_out.swapaxes(1, 2) * scale).astype(dtype)
    deltas = (d_out.astype(jnp.float32) * out).sum(-1, keepdims=True) * (1 - rate)
    # The barrier makes XLA recompute the mask, instead of keeping it from the forward pass.
    noise, deltas = jax.lax.optimization_barrier((noise, deltas))
    d_weights = _drop(a_bt(d_out, value, jnp.float32), noise, rate)
    d_scores = (weights * (d_weights - deltas) * query.shape[-1] ** -0.5).astype(dtype)
    d_value = at_b(_drop(weights, noise, rate), d_out, dtype)
    gradients = a_b(d_scores, key, dtype), at_b(d_scores, query, dtype), d_value
    return jnp.stack([each.swapaxes(1, 2) for each in gradients], axis=2), None, None


def _drop(weights: Array, noise: Noise | None, rate: float) -> Array:
    if noise is None:
        return weights
    kept = dropout.keeps(noise[:, :, 0, :, None], noise[:, :, 1, None, :], rate)
    return jnp.where(kept, weights, 0)


@functools.partial(jax.custom_vjp, nondiff_argnums=(3, 4))
def _attend(qkv: Array, segments: Array, noise: Noise | None, rate: float, causal: bool) -> Array:
    return _forward(qkv, segments, noise, rate, causal)[0]


_attend.defvjp(_forward, _backward)
