"""FlashAttention (Dao 2023) for NVIDIA GPUs, with packed rows and reproducible dropout.

The fused kernels in JAX lack one or the other. These kernels read the fused QKV projection and
write its gradient in place, and skip tiles between segments or outside a local window. They use no
atomics, so results repeat bit for bit. Without a GPU they run in Pallas's interpreter, for tests.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import triton
from jaxtyping import Array, Float, Int, UInt32

from kgplm_jax.distributed import sharding
from kgplm_jax.models import dropout
from kgplm_jax.models.segments import ends, starts

Ref = Any  # a kernel's view of one head of keys in one row, with its group of queries
QUERY, KEY = range(2)  # the roles of a position
HIDDEN = -1e30  # the score of a masked pair; finite, since a whole tile may be masked for a query


class Tiling(NamedTuple):
    own: int  # positions whose result one program writes
    other: int  # positions that it reads in each iteration of its loop
    warps: int
    stages: int


FORWARD = Tiling(own=64, other=64, warps=4, stages=2)
BACKWARD = Tiling(own=64, other=64, warps=4, stages=3)


def attend(
    qkv: Float[Array, "batch length parts key_heads size"],
    segments: Int[Array, "batch length"],
    noise: UInt32[Array, "batch heads 2 length"] | None,
    rate: float,
    causal: bool,
    window: int | None,
) -> Float[Array, "batch length heads size"]:
    """Attends within each segment. `noise` holds the queries' and keys' random bits for dropout."""
    batch, length, parts, key_heads, size = qkv.shape
    heads = (parts - 2) * key_heads
    if noise is None:
        noise, rate = jnp.zeros((batch, heads, 2, length), jnp.uint32), 0.0
    more = -length % max(*FORWARD[:2], *BACKWARD[:2])
    wider = max(16, pl.next_power_of_2(size)) - size
    qkv = jnp.pad(qkv, [(0, 0), (0, more), (0, 0), (0, 0), (0, wider)])
    segments = jnp.pad(segments, [(0, 0), (0, more)], constant_values=-1)
    noise = jnp.pad(noise, [(0, 0), (0, 0), (0, 0), (0, more)])
    noise = noise.reshape(batch, key_heads, parts - 2, 2, -1)
    first, end = starts(segments), ends(segments)
    own = jnp.broadcast_to(jnp.arange(length + more), segments.shape)
    if window is not None:
        first, end = jnp.maximum(first, own - window), jnp.minimum(end, own + window + 1)
    # For each position: the range of keys that it attends to, then of queries that attend to it.
    bounds = jnp.stack([first, own + 1, own, end] if causal else [first, end] * 2, axis=1)
    out = _attend(qkv, bounds, noise, size**-0.5, rate)
    return out[:, :length, :, :, :size].reshape(batch, length, heads, size)


@functools.partial(jax.custom_vjp, nondiff_argnums=(3, 4))
def _attend(qkv: Array, bounds: Array, noise: Array, scale: float, rate: float) -> Array:
    return _forward(qkv, bounds, noise, scale, rate)[0]


def _forward(
    qkv: Array, bounds: Array, noise: Array, scale: float, rate: float
) -> tuple[Array, tuple[Array, ...]]:
    batch, length, parts, key_heads, size = qkv.shape
    out, log_totals = _launch(
        functools.partial(_forward_kernel, scale=scale, rate=rate),
        "attention_forward",
        FORWARD,
        inputs=[(qkv, 3), (bounds, None), (noise, 1)],
        outputs=[
            (jax.ShapeDtypeStruct((batch, length, key_heads, parts - 2, size), qkv.dtype), 2),
            (jax.ShapeDtypeStruct((batch, key_heads, parts - 2, length), jnp.float32), 1),
        ],
    )
    return out, (qkv, bounds, noise, out, log_totals)


def _backward(
    scale: float, rate: float, saved: tuple[Array, ...], d_out: Array
) -> tuple[Array, None, None]:
    qkv, bounds, noise, out, log_totals = saved
    deltas = jnp.moveaxis((out.astype(jnp.float32) * d_out).sum(-1), 1, -1) * (1 - rate)
    (d_qkv,) = _launch(
        functools.partial(_backward_kernel, scale=scale, rate=rate),
        "attention_backward",
        BACKWARD,
        inputs=[(qkv, 3), (bounds, None), (noise, 1), (d_out, 2), (log_totals, 1), (deltas, 1)],
        outputs=[(jax.ShapeDtypeStruct(qkv.shape, qkv.dtype), 3)],
    )
    return d_qkv, None, None


_attend.defvjp(_forward, _backward)


def _launch(
    kernel: Callable[..., None],
    name: str,
    tiling: Tiling,
    inputs: list[tuple[Array, int | None]],
    outputs: list[tuple[jax.ShapeDtypeStruct, int]],
) -> list[Array]:
    """Runs one program per tile, head of keys and row. Each array is paired with its head axis."""

    def one_head(array: Any, head_axis: int | None) -> pl.BlockSpec:
        axes = range(1, array.ndim)
        return pl.BlockSpec(
            (None, *(None if axis == head_axis else array.shape[axis] for axis in axes)),
            lambda _, head, row: (row, *(head if axis == head_axis else 0 for axis in axes)),
        )

    batch, length, _, heads, _ = inputs[0][0].shape
    return pl.pallas_call(
        functools.partial(kernel, tiling=tiling),
        grid=(length // tiling.own, heads, batch),
        in_specs=[one_head(*pair) for pair in inputs],
        out_specs=[one_head(*pair) for pair in outputs],
        out_shape=[shape for shape, _ in outputs],
        compiler_params=triton.CompilerParams(num_warps=tiling.warps, num_stages=tiling.stages),
        interpret=sharding.platform() not in sharding.GPU_PLATFORMS,
        name=name,
    )(*(array for array, _ in inputs))


def _dot(a: Array, b: Array) -> Array:
    return jnp.dot(a.astype(b.dtype), b, preferred_element_type=jnp.float32)


def _over_visible_tiles(
    bounds: Ref, role: int, first: Array, tiling: Tiling, visit: Callable[..., Any], carry: Any
) -> Any:
    """Loops `visit(other positions, visibility mask, carry)` over what the tile at `first` sees."""
    lower, upper = 2 * role, 2 * role + 1
    start, end = (bounds[side, pl.ds(first, tiling.own)][:, None] for side in (lower, upper))

    def body(tile: Array, carry: Any) -> Any:
        others = tile * tiling.other + jnp.arange(tiling.other)[None, :]
        # Unsigned, so that one comparison tests both bounds.
        visible = (others - start).astype(jnp.uint32) < (end - start).astype(jnp.uint32)
        return visit(pl.ds(tile * tiling.other, tiling.other), visible, carry)

    low = jax.lax.div(bounds[lower, first], tiling.other)
    high = jax.lax.div(bounds[upper, first + tiling.own - 1] + tiling.other - 1, tiling.other)
    return jax.lax.fori_loop(low, high, body, carry)


def _over_group(qkv: Ref, visit: Callable[..., Any], carry: Any = None) -> Any:
    """Loops `visit(query head, carry)` over the heads that share this program's keys."""
    group = qkv.shape[1] - 2
    return visit(0, carry) if group == 1 else jax.lax.fori_loop(0, group, visit, carry)


def _drop(x: Array, own_bits: Array, other_bits: Array, rate: float) -> Array:
    """Applies the dropout mask. The caller applies the scale 1 / (1 - rate) once, to the sum."""
    if rate == 0:
        return x
    return jnp.where(dropout.keeps(own_bits[:, None], other_bits[None, :], rate), x, 0.0)


def _forward_kernel(
    qkv: Ref,
    bounds: Ref,
    noise: Ref,
    out: Ref,
    log_totals: Ref,
    *,
    scale: float,
    rate: float,
    tiling: Tiling,
) -> None:
    first, (keys_at, values_at) = pl.program_id(0) * tiling.own, range(qkv.shape[1])[-2:]
    own = pl.ds(first, tiling.own)

    def of_head(head: Array, _: None) -> None:
        query, query_bits = qkv[own, head, :], noise[head, QUERY, own]

        def visit(keys: pl.Slice, visible: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
            mixed, old_peak, total = carry
            scores = _dot(query, qkv[keys, keys_at, :].T) * (scale * math.log2(math.e))
            scores = jnp.where(visible, scores, HIDDEN)
            peak = jnp.maximum(old_peak, scores.max(1))
            weights, shrink = jnp.exp2(scores - peak[:, None]), jnp.exp2(old_peak - peak)
            kept = _drop(weights, query_bits, noise[head, KEY, keys], rate)
            mixed = mixed * shrink[:, None] + _dot(kept, qkv[keys, values_at, :])
            return mixed, peak, total * shrink + weights.sum(1)

        zeros = jnp.zeros(tiling.own, jnp.float32)
        empty = jnp.zeros(query.shape, jnp.float32), zeros + HIDDEN, zeros
        mixed, peak, total = _over_visible_tiles(bounds, QUERY, first, tiling, visit, empty)
        out[own, head, :] = (mixed * (1 / (total * (1 - rate)))[:, None]).astype(out.dtype)
        log_totals[head, own] = peak + jnp.log2(total)

    _over_group(qkv, of_head)


def _backward_kernel(
    qkv: Ref,
    bounds: Ref,
    noise: Ref,
    d_out: Ref,
    log_totals: Ref,
    deltas: Ref,
    d_qkv: Ref,
    *,
    scale: float,
    rate: float,
    tiling: Tiling,
) -> None:
    """Computes the gradients of one tile of positions: first as keys and values, then queries."""
    first, (keys_at, values_at) = pl.program_id(0) * tiling.own, range(qkv.shape[1])[-2:]
    own = pl.ds(first, tiling.own)

    def softmax(a: Array, b: Array, log_total: Array, visible: Array) -> Array:
        scores = _dot(a, b.T) * (scale * math.log2(math.e))
        return jnp.where(visible, jnp.exp2(scores - log_total), 0.0)

    key, value = qkv[own, keys_at, :], qkv[own, values_at, :]

    def as_keys(head: Array, sums: tuple[Array, ...]) -> tuple[Array, ...]:
        key_bits = noise[head, KEY, own]

        def visit(queries: pl.Slice, visible: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
            query, d_mixed = qkv[queries, head, :], d_out[queries, head, :]
            weights = softmax(key, query, log_totals[head, queries][None, :], visible)
            kept = _drop(weights, key_bits, noise[head, QUERY, queries], rate)
            d_scores = kept * _dot(value, d_mixed.T) - weights * deltas[head, queries][None, :]
            return carry[0] + _dot(d_scores, query), carry[1] + _dot(kept, d_mixed)

        return _over_visible_tiles(bounds, KEY, first, tiling, visit, sums)

    zeros = jnp.zeros(key.shape, jnp.float32)
    d_key, d_value = _over_group(qkv, as_keys, (zeros, zeros))
    d_qkv[own, keys_at, :] = (d_key * (scale / (1 - rate))).astype(d_qkv.dtype)
    d_qkv[own, values_at, :] = (d_value * (1 / (1 - rate))).astype(d_qkv.dtype)

    def as_queries(head: Array, _: None) -> None:
        query, d_mixed, bits = qkv[own, head, :], d_out[own, head, :], noise[head, QUERY, own]
        log_total, delta = log_totals[head, own][:, None], deltas[head, own][:, None]

        def visit(keys: pl.Slice, visible: Array, d_query: Array) -> Array:
            key, d_weights = qkv[keys, keys_at, :], _dot(d_mixed, qkv[keys, values_at, :].T)
            d_weights = _drop(d_weights, bits, noise[head, KEY, keys], rate)
            d_scores = softmax(query, key, log_total, visible) * (d_weights - delta)
            return d_query + _dot(d_scores, key)

        d_query = _over_visible_tiles(bounds, QUERY, first, tiling, visit, zeros)
        d_qkv[own, head, :] = (d_query * (scale / (1 - rate))).astype(d_qkv.dtype)

    _over_group(qkv, as_queries)
