"""Keeps the MLPs' updates out of the directions that ordinary text uses.

An update ΔW changes a layer's output by x ΔW. Take the top eigenpairs (λᵢ, uᵢ) of the second moment
of x over ordinary text. Scaling the update along each uᵢ by √(λ_last / λᵢ) leaves those outputs
nearly unchanged. It is a soft form of null-space editing (AlphaEdit, Fang et al. 2025).
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int

from kgplm_jax.distributed import compilation
from kgplm_jax.models import flatten
from kgplm_jax.models.heads import CausalLM, KgPLM
from kgplm_jax.models.matmul import at_b
from kgplm_jax.models.transformer import Block

MLP_MATRICES = r"\.mlp_(in|out)\.kernel$"
_ITERATIONS = 2  # of the subspace iteration


class Damping(NamedTuple):
    """An update U becomes U - removed @ (directions @ U)."""

    directions: Float[Array, "count inputs"]
    removed: Float[Array, "inputs count"]


def shapes(model: Any, count: int) -> dict[str, Damping]:
    """Returns the shapes of what `find` returns."""

    def of(inputs: int) -> Damping:
        shape, dtype = (min(count, inputs // 2), inputs), model.transformer.compute.dtype
        return Damping(*(jax.ShapeDtypeStruct(each, dtype) for each in (shape, shape[::-1])))  # type: ignore[arg-type]

    return {name: of(len(w)) for name, w in flatten.matching(model, MLP_MATRICES).items()}


def find(
    model: KgPLM | CausalLM,
    tokens: Int[np.ndarray, "rows length"],
    segments: Int[np.ndarray, "rows length"],
    count: int,
) -> dict[str, Damping]:
    """Returns the damping of each MLP matrix, by the weight's name."""
    found: dict[str, Damping] = {}
    x = model.transformer.embed(tokens, segments, None, None)
    for number, block in enumerate(model.transformer.blocks):
        x, dampings = _through_block(block, x, segments, count)
        prefix = f"{model.transformer_name}.blocks.{number}"
        found |= {f"{prefix}.{name}.kernel": each for name, each in dampings.items()}
    return jax.device_get(found)


@functools.partial(compilation.jit, static_argnums=3)
def _through_block(
    block: Block, x: Array, segments: Array, count: int
) -> tuple[Array, dict[str, Damping]]:
    x = block.attend(x, segments)
    inputs = {"mlp_in": block.mlp_input(x), "mlp_out": block.expand(x)}
    dampings = {}
    for name, each in inputs.items():
        if block.sizes.causal:  # a text's first token has inputs a thousand times the others'
            size = jnp.linalg.norm(each.astype(jnp.float32), axis=-1, keepdims=True)
            each = (each / jnp.maximum(size, 1e-6)).astype(each.dtype)
        rows = jnp.where(segments[..., None] > 0, each, 0).reshape(segments.size, -1)
        dampings[name] = _damping(at_b(rows, rows, jnp.float32), count, each.dtype)
    return block.contract(x, inputs["mlp_out"]), dampings


@jax.default_matmul_precision("highest")
def _damping(moment: Float[Array, "inputs inputs"], count: int, dtype: Any) -> Damping:
    # Subspace iteration finds the top eigenpairs far faster than a full decomposition.
    count = min(count, len(moment) // 2)
    basis = jax.random.normal(jax.random.key(0), (len(moment), min(count + 64, len(moment))))
    for _ in range(_ITERATIONS):
        basis = jnp.linalg.qr(moment @ basis)[0]
    values, vectors = jnp.linalg.eigh(basis.T @ moment @ basis)
    values, vectors = values[-count:], basis @ vectors[:, -count:]
    values = jnp.maximum(values, 1e-6 * values[-1])  # very little text spans fewer directions
    removed = vectors * (1 - jnp.sqrt(values[0] / values))
    return Damping(vectors.T.astype(dtype), removed.astype(dtype))


@functools.cache  # the same optimizer gives the same object, and so the same compiled step
def damped(optimizer: optax.GradientTransformation) -> optax.GradientTransformation:
    """Damps the gradient, and then the update too, since Adam turns it in other directions."""
    return optax.chain(_DAMP, optimizer, _DAMP)


def _damp(updates: Any, state: Any, params: Any = None, *, lookups: Any) -> tuple[Any, Any]:
    def product(a: Array, b: Array) -> Array:
        return jnp.dot(a, b.astype(a.dtype), preferred_element_type=jnp.float32)

    named = flatten.to_dict(updates)
    changed = {
        name: named[name] - product(removed, product(directions, named[name]))
        for name, (directions, removed) in lookups.dampings.items()
        if name in named
    }
    return flatten.update(updates, changed), state


_DAMP = optax.GradientTransformationExtraArgs(optax.init_empty_state, _damp)  # type: ignore[arg-type]
