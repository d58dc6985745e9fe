"""A loss on a decoder's logits, which would be by far a step's largest array.

The rows are cut along their length. Each chunk's gradient is computed with its loss, so its logits
are neither kept nor computed twice.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from kgplm_jax.distributed import sharding
from kgplm_jax.models import softmax
from kgplm_jax.models.matmul import linear

_TOKENS_AT_ONCE = {"cpu": 512, "accelerator": 4096}  # on each device
_LEAST_CHUNKS = 2

Layer = Float[Array, "vocabulary width"]
Hidden = Float[Array, "batch length width"]
ByToken = Float[Array, "batch length"]


@jax.custom_vjp
def cross_entropy(
    layer: Layer, hidden: Hidden, targets: Int[Array, "batch length"], weights: ByToken
) -> tuple[Float[Array, ""], ByToken]:
    """Returns the weighted sum of the losses, and each target's loss, which has no gradient."""
    return _forward(layer, hidden, targets, weights)[0]  # the unused gradients are not computed


@functools.partial(jax.value_and_grad, argnums=(0, 1), has_aux=True)
def _of_chunk(layer: Layer, hidden: Hidden, targets: Array, weights: Array) -> tuple[Array, Array]:
    logits = sharding.by_row(linear(hidden, layer, transposed=True).astype(jnp.float32))
    losses, _ = softmax.cross_entropy(logits, targets)
    return (losses * weights).sum(), losses


def _forward(layer: Layer, *rows: Array) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    def visit(d_layer: Array, chunk: Any) -> tuple[Array, Any]:
        (total, losses), (d_own, d_hidden) = _of_chunk(layer, *sharding.by_row(chunk))
        return d_layer + d_own, (total, losses, d_hidden)

    cut, join = _chunks(*rows[0].shape[:2])
    d_layer, (totals, losses, d_hidden) = jax.lax.scan(
        visit, jnp.zeros_like(layer), tuple(map(cut, rows))
    )
    return (totals.sum(), join(losses)), (d_layer, join(d_hidden))


def _backward(saved: tuple[Array, Array], gradients: tuple[Array, Array]) -> tuple[Any, ...]:
    return *((gradients[0] * each).astype(each.dtype) for each in saved), None, None


cross_entropy.defvjp(_forward, _backward)


def _chunks(batch: int, length: int) -> tuple[Callable[[Array], Array], Callable[[Array], Array]]:
    """Returns the functions that add a first axis of chunks, padded with zeros, and remove it."""
    most = _TOKENS_AT_ONCE["cpu" if sharding.platform() == "cpu" else "accelerator"]
    devices = jax.sharding.get_abstract_mesh().size or 1
    count = min(length, max(_LEAST_CHUNKS, -(-batch * length // (devices * most))))

    def cut(x: Array) -> Array:
        padded = jnp.pad(x, [(0, 0), (0, -length % count)] + [(0, 0)] * (x.ndim - 2))
        return padded.reshape(batch, count, -1, *x.shape[2:]).swapaxes(0, 1)

    return cut, lambda x: x.swapaxes(0, 1).reshape(batch, -1, *x.shape[3:])[:, :length]
