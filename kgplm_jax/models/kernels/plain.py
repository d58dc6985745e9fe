"""Attention in plain array operations, for any device.

The backward pass is written by hand, as in FlashAttention. It keeps one [queries, keys] array per
head from the forward pass, while autodiff would keep three and the dropout mask.
"""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, UInt32

from kgplm_jax.models import dropout
from kgplm_jax.models.kernels.tiles import Tiled, Tiles
from kgplm_jax.models.matmul import a_b, a_bt, at_b

_LEAST_BAND, _MOST_BANDS = 128, 4

Noise = UInt32[Array, "batch heads 2 length"]


def attend(
    qkv: Float[Array, "batch length parts key_heads size"],
    segments: Int[Array, "batch length"],
    noise: Noise | None,
    rate: float,
    causal: bool,
    window: int | None,
) -> Float[Array, "batch length heads size"]:
    """Attends within each segment. `noise` holds the queries' and keys' random bits for dropout."""
    length, rate = segments.shape[1], 0.0 if noise is None else rate
    if window is not None or not causal:
        return _attend(qkv, segments, noise, rate, causal, Tiles(length, window))

    def band(first: int, end: int) -> Array:
        """These queries see no key from `end` on, so those are not scored."""
        arrays = qkv[:, :end], segments[:, :end], None if noise is None else noise[..., :end]
        return _attend(*arrays, rate, causal, Tiles(end, None, first))[:, first:]

    count = min(max(length // _LEAST_BAND, 1), _MOST_BANDS)
    edges = [length * number // count for number in range(count + 1)]
    return jnp.concatenate(list(map(band, edges, edges[1:])), axis=1)


def _stacked(x: Tiled, group: int) -> Tiled:
    """Joins the queries of a group of heads, so that one product with their keys serves all."""
    batch, heads, *tiles, _, size = x.shape
    grouped = x.reshape(batch, heads // group, group, *x.shape[2:])
    return jnp.moveaxis(grouped, 2, -3).reshape(batch, heads // group, *tiles, -1, size)


def _unstacked(x: Tiled, group: int) -> Tiled:
    batch, key_heads, *tiles, _, size = x.shape
    grouped = x.reshape(batch, key_heads, *tiles, group, -1, size)
    return jnp.moveaxis(grouped, -3, 2).reshape(batch, key_heads * group, *tiles, -1, size)


def _visible(segments: Array, causal: bool, tiles: Tiles, group: int) -> Array:
    # Padding attends to padding, so that no softmax is empty. The tiles' own padding is segment 0.
    numbers = segments[:, None, :, None] + 1
    visible = tiles.of_queries(numbers) == tiles.of_keys(numbers).mT
    if causal:
        visible &= tiles.distances() <= 0
    if tiles.window is not None:
        visible &= abs(tiles.distances()) <= tiles.window
    return jnp.tile(visible, (group, 1))


def _forward(
    qkv: Array, segments: Array, noise: Noise | None, rate: float, causal: bool, tiles: Tiles
) -> tuple[Array, tuple]:
    batch, length, parts, _, size = qkv.shape
    key, value = (qkv[:, :, part].swapaxes(1, 2) for part in (-2, -1))
    query = qkv[:, :, :-2].transpose(0, 3, 2, 1, 4).reshape(batch, -1, length, size)
    query = _stacked(tiles.of_queries(query), parts - 2)
    scores = a_bt(query, tiles.of_keys(key), jnp.float32) * size**-0.5
    scores = jnp.where(_visible(segments, causal, tiles, parts - 2), scores, -jnp.inf)
    weights = jnp.exp(scores - scores.max(-1, keepdims=True)).astype(qkv.dtype)
    # The softmax's divisor and the dropout's scale are applied to the result, which is smaller.
    scale = 1 / (weights.sum(-1, keepdims=True, dtype=jnp.float32) * (1 - rate))
    out = a_b(_drop(weights, noise, rate, tiles), tiles.of_keys(value), jnp.float32)
    out = (out * scale).astype(qkv.dtype)
    mixed = tiles.join_queries(_unstacked(out, parts - 2)).swapaxes(1, 2)
    return mixed, (query, key, value, noise, weights, scale, out)


def _backward(
    rate: float, causal: bool, tiles: Tiles, saved: tuple, d_out: Array
) -> tuple[Array, None, None]:
    query, key, value, noise, weights, scale, out = saved
    (batch, key_heads, length, size), dtype = value.shape, value.dtype
    group = d_out.shape[2] // key_heads
    d_out = (_stacked(tiles.of_queries(d_out.swapaxes(1, 2)), group) * scale).astype(dtype)
    deltas = (d_out.astype(jnp.float32) * out).sum(-1, keepdims=True) * (1 - rate)
    # The barrier makes XLA recompute the mask, instead of keeping it from the forward pass.
    noise, deltas = jax.lax.optimization_barrier((noise, deltas))
    if tiles.size:  # and likewise the keys' and values' tiles, which hold each position three times
        key, value, deltas = jax.lax.optimization_barrier((key, value, deltas))
    d_weights = _drop(a_bt(d_out, tiles.of_keys(value), jnp.float32), noise, rate, tiles)
    d_scores = (weights * (d_weights - deltas) * size**-0.5).astype(dtype)
    d_query = tiles.join_queries(_unstacked(a_b(d_scores, tiles.of_keys(key), dtype), group))
    gradients = (
        *jnp.unstack(d_query.reshape(batch, key_heads, group, length, size), axis=2),
        tiles.sum_keys(at_b(d_scores, query, dtype)),
        tiles.sum_keys(at_b(_drop(weights, noise, rate, tiles), d_out, dtype)),
    )
    return jnp.stack([each.swapaxes(1, 2) for each in gradients], axis=2), None, None


def _drop(weights: Array, noise: Noise | None, rate: float, tiles: Tiles) -> Array:
    if noise is None:
        return weights
    queries, keys = (
        tiles.of_queries(noise[:, :, 0, :, None]),
        tiles.of_keys(noise[:, :, 1, :, None]),
    )
    kept = _stacked(dropout.keeps(queries, keys.mT, rate), noise.shape[1] // weights.shape[1])
    return jnp.where(kept, weights, 0)


@functools.partial(jax.custom_vjp, nondiff_argnums=(3, 4, 5))
def _attend(
    qkv: Array, segments: Array, noise: Noise | None, rate: float, causal: bool, tiles: Tiles
) -> Array:
    return _forward(qkv, segments, noise, rate, causal, tiles)[0]


_attend.defvjp(_forward, _backward)
