"""Fused layers for NVIDIA GPUs: what a block does to each token between its matrix products.

The norm and GELU also add the bias of the product before them, so that its gradient needs no pass
of its own. They use no atomics. Without a GPU they run in Pallas's interpreter, for tests.
"""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import triton
from jaxtyping import Array, Float

from kgplm_jax.distributed import sharding
from kgplm_jax.models import dropout, layers

Hidden = Float[Array, "batch length width"]
Vector = Float[Array, " width"]
Ref = Any

_CHUNK = 256  # columns that one warp reads at once
_WARP_WIDTH = 1024  # the most columns whose sums fit in one warp's registers
_NORM_TOKENS = 16  # of one program in the backward pass, which reads them one by one
_TILE_TOKENS, _TILE_WARPS = 16, 4
_GELU_TILES = 8  # of one program, which adds them up for the bias


class _Settings(NamedTuple):
    rate: float
    epsilon: float


def residual_norm(
    x: Hidden,
    update: Hidden,
    update_bias: Vector,
    scale: Vector,
    bias: Vector,
    seeds: dropout.Seeds | None,
    rate: float,
    epsilon: float,
) -> Hidden:
    """Returns `norm(x + dropout(update + update_bias))`, with the masks of `dropout.dropout`."""
    batch, length, width = x.shape
    if seeds is None:
        seeds, rate = jnp.zeros(batch, jnp.uint32), 0.0
    bits = jnp.split(dropout.random_bits(seeds, length + width), [length], axis=1)
    function = functools.partial(_residual_norm, _Settings(rate, epsilon))
    return sharding.on_own_rows(function, update_bias, scale, bias)(x, update, *bits)


def biased_gelu(x: Hidden, bias: Vector) -> Hidden:
    """Returns the exact GELU of `x + bias`."""
    return sharding.on_own_rows(_biased_gelu, bias)(x)


def geglu(x: Float[Array, "batch length twice_inner"]) -> Float[Array, "batch length inner"]:
    return sharding.on_own_rows(_geglu)(x)


def rotate(qkv: Float[Array, "batch length parts key_heads size"], cos: Array, sin: Array) -> Array:
    """Does what `rotary.rotate` does."""
    return sharding.on_own_rows(_rotate)(qkv, cos, sin)


def _launch(
    kernel: Callable[..., None],
    grid: tuple[int, ...],
    warps: int,
    outputs: list[tuple[tuple[int, ...], Any]],
    *inputs: Array,
    in_place: bool = False,
) -> list[Array]:
    return pl.pallas_call(
        kernel,
        grid=grid,
        out_shape=[jax.ShapeDtypeStruct(*each) for each in outputs],
        compiler_params=triton.CompilerParams(num_warps=warps, num_stages=1),
        interpret=sharding.platform() not in sharding.GPU_PLATFORMS,
        input_output_aliases={0: 0} if in_place else {},
        name=kernel.__name__,
    )(*inputs)


def _power_of_two(at_most: int) -> int:
    return 1 << at_most.bit_length() - 1


def _columns(width: int) -> tuple[list[Any], int]:
    """Cuts a token into chunks whose sizes are powers of two, as Triton needs. Also the warps."""
    warps, chunks, start = pl.next_power_of_2(pl.cdiv(width, _WARP_WIDTH)), [], 0
    while start < width:
        size = _power_of_two(min(_CHUNK * warps, width - start))
        chunks.append(pl.ds(start, size))
        start += size
    return chunks, warps


def _total(chunks: list[Array]) -> Array:
    """Adds chunks of one size first, since each sum over a chunk is an exchange between threads."""
    sums = [functools.reduce(jnp.add, same).sum() for _, same in itertools.groupby(chunks, len)]
    return functools.reduce(jnp.add, sums)


def _drop(x: Array, token_bits: Array, column_bits: Array, rate: float) -> Array:
    if rate == 0:
        return x
    return jnp.where(dropout.keeps(token_bits, column_bits, rate), x * (1 / (1 - rate)), 0.0)


def _norm_forward(
    settings: _Settings,
    update_bias: Array,
    scale: Array,
    bias: Array,
    x: Array,
    update: Array,
    *bits: Array,
) -> tuple[Array, tuple[Array, ...]]:
    batch, length, width = x.shape
    chunks, warps = _columns(width)

    def norm_forward(*refs: Ref) -> None:
        update_bias, scale, bias, x, update, token_bits, column_bits = refs[:-4]
        y, totals, means, inverses = refs[-4:]
        token, row, sums = pl.program_id(0), pl.program_id(1), []
        for c in chunks:
            branch = update[row, token, c].astype(jnp.float32) + update_bias[c]
            branch = _drop(branch, token_bits[row, token], column_bits[row, c], settings.rate)
            totals[row, token, c] = rounded = (x[row, token, c] + branch).astype(y.dtype)
            sums.append(rounded.astype(jnp.float32))
        mean = _total(sums) / width
        centred = [each - mean for each in sums]
        variance = _total([each * each for each in centred]) / width
        inverse = jax.lax.rsqrt(variance + settings.epsilon)
        for c, each in zip(chunks, centred, strict=True):
            y[row, token, c] = (each * inverse * scale[c] + bias[c]).astype(y.dtype)
        means[row, token], inverses[row, token] = mean, inverse

    outputs = [(x.shape, x.dtype)] * 2 + [(x.shape[:2], jnp.dtype("float32"))] * 2
    inputs = update_bias, scale, bias, x, update, *bits
    y, *saved = _launch(norm_forward, (length, batch), warps, outputs, *inputs)
    return y, (*saved, scale, *bits)


def _norm_backward(settings: _Settings, saved: tuple[Array, ...], d_y: Array) -> tuple[Any, ...]:
    batch, length, width = d_y.shape
    chunks, warps = _columns(width)

    def norm_backward(*refs: Ref) -> None:
        totals, means, inverses, scale, token_bits, column_bits, d_y, d_x, d_update, parts = refs
        tile, row = pl.program_id(0), pl.program_id(1)

        def visit(token: Array, sums: list[tuple[Array, ...]]) -> list[tuple[Array, ...]]:
            mean, inverse = means[row, token], inverses[row, token]
            normal = [(totals[row, token, c].astype(jnp.float32) - mean) * inverse for c in chunks]
            given = [d_y[row, token, c].astype(jnp.float32) for c in chunks]
            d_normal = [each * scale[c] for each, c in zip(given, chunks, strict=True)]
            along = _total([a * b for a, b in zip(d_normal, normal, strict=True)]) / width
            level, new = _total(d_normal) / width, []
            for n, c in enumerate(chunks):
                d_total = inverse * (d_normal[n] - level - normal[n] * along)
                bits = token_bits[row, token], column_bits[row, c]
                d_branch = _drop(d_total, *bits, settings.rate)
                d_x[row, token, c] = d_total.astype(d_x.dtype)
                d_update[row, token, c] = d_branch.astype(d_update.dtype)
                terms = d_branch, given[n] * normal[n], given[n]  # for update_bias, scale and bias
                new.append(tuple(map(jnp.add, sums[n], terms)))
            return new

        first, zeros = tile * _NORM_TOKENS, [(jnp.zeros(c.size, jnp.float32),) * 3 for c in chunks]
        found = jax.lax.fori_loop(first, jnp.minimum(first + _NORM_TOKENS, length), visit, zeros)
        for c, sums in zip(chunks, found, strict=True):
            for which, each in enumerate(sums):
                parts[row, tile, which, c] = each

    tiles = pl.cdiv(length, _NORM_TOKENS)
    outputs = [(d_y.shape, d_y.dtype)] * 2 + [((batch, tiles, 3, width), jnp.dtype("float32"))]
    d_x, d_update, parts = _launch(norm_backward, (tiles, batch), warps, outputs, *saved, d_y)
    return *parts.sum((0, 1)), d_x, d_update, None, None


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _residual_norm(settings: _Settings, *arrays: Array) -> Array:
    return _norm_forward(settings, *arrays)[0]


_residual_norm.defvjp(_norm_forward, _norm_backward)


@jax.custom_vjp
def _biased_gelu(bias: Array, x: Array) -> Array:
    """XLA's forward pass is already near the limit of the memory's speed."""
    return layers.gelu(x.astype(jnp.float32) + bias).astype(x.dtype)


def _gelu_and_slope(z: Array) -> tuple[Array, Array]:
    """Abramowitz and Stegun's 7.1.25 (error 2.5e-5) needs only the density's own exponential."""
    bell, t = jnp.exp2(z * z * -0.72134752), 1 / (1 + 0.33267253 * jnp.abs(z))
    tail = bell * t * (0.1740121 + t * (-0.0479399 + t * 0.3739278))
    below = jnp.where(z > 0, 1 - tail, tail)
    return z * below, below + 0.39894228 * z * bell


def _tile(count: int, width: int) -> tuple[int, int]:
    """Returns the tokens and the columns of a tile: powers of two that divide the array."""
    return math.gcd(count, _TILE_TOKENS), math.gcd(width, _CHUNK)


def _gelu_backward(saved: tuple[Array, Array], d_y: Array) -> tuple[Array, Array]:
    bias, x = saved[0], saved[1].reshape(-1, d_y.shape[-1])
    (count, width), (tokens, columns) = x.shape, _tile(*x.shape)

    def gelu_backward(bias: Ref, x: Ref, d_y: Ref, d_x: Ref, parts: Ref) -> None:
        c = pl.ds(pl.program_id(0) * columns, columns)
        own_bias, first = bias[c][None, :], pl.program_id(1) * _GELU_TILES

        def visit(tile: Array, total: Array) -> Array:
            own = pl.ds(tile * tokens, tokens)
            _, slope = _gelu_and_slope(x[own, c].astype(jnp.float32) + own_bias)
            d = d_y[own, c].astype(jnp.float32) * slope
            d_x[own, c] = d.astype(d_x.dtype)
            return total + d

        last = jnp.minimum(first + _GELU_TILES, count // tokens)
        zeros = jnp.zeros((tokens, columns), jnp.float32)
        parts[pl.program_id(1), c] = jax.lax.fori_loop(first, last, visit, zeros).sum(0)

    grid = width // columns, pl.cdiv(count, tokens * _GELU_TILES)
    outputs = [(x.shape, x.dtype), ((grid[1], width), jnp.dtype("float32"))]
    d_x, parts = _launch(gelu_backward, grid, _TILE_WARPS, outputs, bias, x, d_y.reshape(x.shape))
    return parts.sum(0), d_x.reshape(d_y.shape)


_biased_gelu.defvjp(lambda bias, x: (_biased_gelu(bias, x), (bias, x)), _gelu_backward)


def _geglu_backward(x: Array, d_y: Array) -> tuple[Array]:
    """Writes both halves of the gradient in place. XLA would write each, and then join them."""
    flat = d_y.reshape(-1, d_y.shape[-1])
    (count, width), (tokens, columns) = flat.shape, _tile(*flat.shape)

    def geglu_backward(x: Ref, d_y: Ref, d_x: Ref) -> None:
        own = pl.ds(pl.program_id(0) * tokens, tokens)
        c = pl.ds(pl.program_id(1) * columns, columns)
        value, slope = _gelu_and_slope(x[own, 0, c].astype(jnp.float32))
        given = d_y[own, c].astype(jnp.float32)
        d_x[own, 0, c] = (given * slope * x[own, 1, c]).astype(d_x.dtype)
        d_x[own, 1, c] = (given * value).astype(d_x.dtype)

    halves, grid = x.reshape(count, 2, width), (count // tokens, width // columns)
    (d_x,) = _launch(geglu_backward, grid, _TILE_WARPS, [(halves.shape, x.dtype)], halves, flat)
    return (d_x.reshape(x.shape),)


_geglu = jax.custom_vjp(lambda x: layers.gated(x, "gelu"))
_geglu.defvjp(lambda x: (_geglu(x), x), _geglu_backward)


@jax.custom_vjp
def _rotate(qkv: Array, cos: Array, sin: Array) -> Array:
    """Turns the queries and the keys in place, so the values are neither read nor written."""
    batch, length, parts, heads, size = qkv.shape
    count, tokens = batch * length, math.gcd(batch * length, _TILE_TOKENS)
    columns = math.gcd(size // 2, _CHUNK)

    def rotate(halves: Ref, cos: Ref, sin: Ref, turned: Ref) -> None:
        own = pl.ds(pl.program_id(0) * tokens, tokens)
        c = pl.ds(pl.program_id(1) * columns, columns)
        own_cos, own_sin = cos[own, c], sin[own, c]

        def visit(head: Array, _: None) -> None:
            first, second = (halves[own, head, half, c].astype(jnp.float32) for half in (0, 1))
            turned[own, head, 0, c] = (first * own_cos - second * own_sin).astype(turned.dtype)
            turned[own, head, 1, c] = (second * own_cos + first * own_sin).astype(turned.dtype)

        jax.lax.fori_loop(0, (parts - 1) * heads, visit, None)

    halves = qkv.reshape(count, parts * heads, 2, size // 2)
    grid, angles = (count // tokens, size // 2 // columns), (count, size // 2)
    inputs = halves, cos.reshape(angles), sin.reshape(angles)
    (turned,) = _launch(rotate, grid, 2, [(halves.shape, qkv.dtype)], *inputs, in_place=True)
    return turned.reshape(qkv.shape)


_rotate.defvjp(
    lambda qkv, cos, sin: (_rotate(qkv, cos, sin), (cos, sin)),
    lambda saved, d_y: (_rotate(d_y, saved[0], -saved[1]), None, None),
)
