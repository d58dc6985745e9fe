"""Small layers. Weights are float32; each layer computes in the dtype of its input."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from kgplm_jax.models.architecture import Architecture
from kgplm_jax.models.matmul import linear

INITIALIZER = nnx.initializers.normal(0.02)


class Dense(nnx.Module):
    def __init__(self, inputs: int, outputs: int, rngs: nnx.Rngs) -> None:
        self.kernel = nnx.Param(INITIALIZER(rngs.params(), (inputs, outputs)))
        self.bias = nnx.Param(jnp.zeros(outputs))

    def __call__(self, x: Float[Array, "... inputs"]) -> Float[Array, "... outputs"]:
        return linear(x, self.kernel[...], self.bias[...])


class Linear(nnx.Module):
    def __init__(self, inputs: int, outputs: int, rngs: nnx.Rngs) -> None:
        self.kernel = nnx.Param(INITIALIZER(rngs.params(), (inputs, outputs)))

    def __call__(self, x: Float[Array, "... inputs"]) -> Float[Array, "... outputs"]:
        return linear(x, self.kernel[...])


class Norm(nnx.Module):
    def __init__(self, width: int, epsilon: float, bias: bool = True) -> None:
        self.scale = nnx.Param(jnp.ones(width))
        self.bias = nnx.Param(jnp.zeros(width)) if bias else None
        self.epsilon = epsilon

    def __call__(self, x: Float[Array, "... width"]) -> Float[Array, "... width"]:
        bias = jnp.zeros_like(self.scale[...]) if self.bias is None else self.bias[...]
        return layer_norm(x, self.scale[...], bias, self.epsilon)


class RMSNorm(nnx.Module):
    """A layer norm that neither subtracts the mean nor adds a bias (Zhang and Sennrich 2019)."""

    def __init__(self, width: int, epsilon: float) -> None:
        self.scale = nnx.Param(jnp.ones(width))
        self.epsilon = epsilon

    def __call__(self, x: Float[Array, "... width"]) -> Float[Array, "... width"]:
        return _rms_norm(x, self.scale[...], self.epsilon)


def new_dense(sizes: Architecture, inputs: int, outputs: int, rngs: nnx.Rngs) -> Dense | Linear:
    """Returns a dense layer, with a bias if the architecture has biases."""
    return (Dense if sizes.biases else Linear)(inputs, outputs, rngs)


def new_norm(sizes: Architecture) -> Norm | RMSNorm:
    if sizes.rms_norm:
        return RMSNorm(sizes.width, sizes.norm_epsilon)
    return Norm(sizes.width, sizes.norm_epsilon, sizes.biases)


def gather(
    x: Float[Array, "batch length width"], positions: Int[Array, "batch picks"]
) -> Float[Array, "batch picks width"]:
    return jnp.take_along_axis(x, positions[..., None], axis=1, mode="clip")


# These compute in float32. The backward pass recomputes them, so no float32 array is kept.


@functools.partial(jax.custom_vjp, nondiff_argnums=(3,))
def layer_norm(x: Array, scale: Array, bias: Array, epsilon: float) -> Array:
    return _norm_forward(x, scale, bias, epsilon)[0]


def _norm_forward(x: Array, scale: Array, bias: Array, epsilon: float) -> tuple[Array, tuple]:
    mean = x.mean(-1, keepdims=True, dtype=jnp.float32)
    inverse_deviation = jax.lax.rsqrt(jnp.square(x - mean).mean(-1, keepdims=True) + epsilon)
    y = ((x - mean) * inverse_deviation * scale + bias).astype(x.dtype)
    return y, (x, mean, inverse_deviation, scale)


def _norm_backward(epsilon: float, saved: tuple, d_y: Array) -> tuple[Array, Array, Array]:
    # The barrier makes XLA normalize x again, instead of keeping the forward pass's float32 copy.
    x, mean, inverse_deviation, scale = jax.lax.optimization_barrier(saved)
    normal, d_y = (x - mean) * inverse_deviation, d_y.astype(jnp.float32)
    d_normal = d_y * scale
    along_normal = normal * (d_normal * normal).mean(-1, keepdims=True)
    d_x = inverse_deviation * (d_normal - d_normal.mean(-1, keepdims=True) - along_normal)
    tokens = tuple(range(x.ndim - 1))
    return d_x.astype(x.dtype), (d_y * normal).sum(tokens), d_y.sum(tokens)


layer_norm.defvjp(_norm_forward, _norm_backward)


@functools.partial(jax.checkpoint, static_argnums=(2,))
def _rms_norm(x: Array, scale: Array, epsilon: float) -> Array:
    wide = x.astype(jnp.float32)
    inverse_size = jax.lax.rsqrt(jnp.square(wide).mean(-1, keepdims=True) + epsilon)
    return (wide * inverse_size * scale).astype(x.dtype)


@jax.checkpoint
def gelu(x: Float[Array, "..."]) -> Float[Array, "..."]:
    """Applies the exact GELU, which RoBERTa uses."""
    wide = x.astype(jnp.float32)
    return (0.5 * wide * (1 + jax.lax.erf(wide * 0.5**0.5))).astype(x.dtype)


@jax.checkpoint
def tanh_gelu(x: Float[Array, "..."]) -> Float[Array, "..."]:
    """Applies the tanh approximation of GELU, which GPT uses."""
    return jax.nn.gelu(x.astype(jnp.float32), approximate=True).astype(x.dtype)


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "gelu": gelu,
    "tanh_gelu": tanh_gelu,
    "silu": jax.nn.silu,
}


@functools.partial(jax.checkpoint, static_argnums=(1,))
def gated(x: Float[Array, "... twice_inner"], activation: str) -> Float[Array, "... inner"]:
    """Activates the first half of the features, and multiplies by the second (Shazeer 2020)."""
    inputs, gates = jnp.split(x, 2, axis=-1)  # first, so that the gradients are joined in x's dtype
    return (ACTIVATIONS[activation](inputs.astype(jnp.float32)) * gates).astype(x.dtype)
