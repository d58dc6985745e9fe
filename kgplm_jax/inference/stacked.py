"""A decoder's weights, laid out for generation, whose speed is that of reading them.

The blocks are stacked, so that a loop compiles only one. On a CPU, a matrix is kept with its
outputs first, and in 16 bits if that loses nothing, as for a model that was published in bfloat16.
XLA widens it while it multiplies, so the results are those of float32.
"""

import copy
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array

from kgplm_jax.inference import batching
from kgplm_jax.models import flatten
from kgplm_jax.models.transformer import Block, Transformer


class Stacked(NamedTuple):
    rest: Transformer  # without its blocks
    blocks: Block  # each weight has a first axis for the block; see `unpacked`
    output_layer: Array

    @classmethod
    def of(cls, decoder: Transformer) -> "Stacked":
        def stack(*weights: Any) -> Array:
            matrices = list(map(np.asarray, weights))
            return jax.device_put(np.stack([each.T for each in _narrowed(matrices)]))

        by_name = [flatten.to_dict(block) for block in decoder.blocks]
        with ThreadPoolExecutor(2) as pool:
            arrays = pool.map(stack, *(each.values() for each in by_name))
            blocks = flatten.from_dict(
                decoder.blocks[0], dict(zip(by_name[0], arrays, strict=True))
            )
        rest = copy.copy(decoder)
        rest.blocks = nnx.List()
        (layer,) = _narrowed([np.asarray(decoder.output_layer)])
        return cls(jax.device_put(rest), blocks, jax.device_put(layer))


def unpacked(block: Block) -> Block:
    """Returns one of the stacked blocks with ordinary weights."""
    return jax.tree.map(lambda array: widened(array).T, block)


def widened(array: Array) -> Array:
    if array.dtype != jnp.uint16:
        return array
    return jax.lax.bitcast_convert_type(array, jnp.bfloat16).astype(jnp.float32)


def _narrowed(arrays: list[np.ndarray]) -> list[np.ndarray]:
    """The upper half of a float32 is a bfloat16. XLA would widen a whole stack of those."""
    halves = [np.ascontiguousarray(each).view(np.uint16) for each in arrays]
    if not batching.is_on_cpu() or any(each[..., 0::2].any() for each in halves):
        return arrays
    return [np.ascontiguousarray(each[..., 1::2]) for each in halves]
