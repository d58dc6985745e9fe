"""Small layers. Weights are float32; each layer computes in the dtype of its input."""

import functools

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

INITIALIZER = nnx.initializers.normal(0.02)


class Dense(nnx.Module):
    def __init__(self, inputs: int, outputs: int, rngs: nnx.Rngs) -> None:
        self.kernel = nnx.Param(INITIALIZER(rngs.params(), (inputs, outputs)))
        self.bias = nnx.Param(jnp.zeros(outputs))

    def __call__(self, x: Float[Array, "... inputs"]) -> Float[Array, "... outputs"]:
        # With x as a matrix, XLA picks a faster product for the weight's gradient on a CPU.
        y = x.reshape(-1, x.shape[-1]) @ self.kernel[...].astype(x.dtype)
        return (y + self.bias[...].astype(x.dtype)).reshape(*x.shape[:-1], -1)


class Linear(nnx.Module):
    def __init__(self, inputs: int, outputs: int, rngs: nnx.Rngs) -> None:
        self.kernel = nnx.Param(INITIALIZER(rngs.params(), (inputs, outputs)))

    def __call__(self, x: Float[Array, "... inputs"]) -> Float[Array, "... outputs"]:
        return x @ self.kernel[...].astype(x.dtype)


class Norm(nnx.Module):
    def __init__(self, width: int, epsilon: float) -> None:
        self.scale = nnx.Param(jnp.ones(width))
        self.bias = nnx.Param(jnp.zeros(width))
        self.epsilon = epsilon

    def __call__(self, x: Float[Array, "... width"]) -> Float[Array, "... width"]:
        return _layer_norm(x, self.scale[...], self.bias[...], self.epsilon)


def gather(
    x: Float[Array, "batch length width"], positions: Int[Array, "batch picks"]
) -> Float[Array, "batch picks width"]:
    return jnp.take_along_axis(x, positions[..., None], axis=1, mode="clip")


# These work in float32. Recomputing them keeps float32 intermediates out of memory.


@functools.partial(jax.checkpoint, static_argnums=3)
def _layer_norm(x: Array, scale: Array, bias: Array, epsilon: float) -> Array:
    centred = x - x.mean(-1, keepdims=True, dtype=jnp.float32)
    variance = jnp.square(centred).mean(-1, keepdims=True)
    return (centred * jax.lax.rsqrt(variance + epsilon) * scale + bias).astype(x.dtype)


@jax.checkpoint
def gelu(x: Float[Array, "..."]) -> Float[Array, "..."]:
    """The exact form, which RoBERTa uses."""
    wide = x.astype(jnp.float32)
    return (0.5 * wide * (1 + jax.lax.erf(wide * 0.5**0.5))).astype(x.dtype)


@jax.checkpoint
def tanh_gelu(x: Float[Array, "..."]) -> Float[Array, "..."]:
    """The form that GPT uses."""
    return jax.nn.gelu(x.astype(jnp.float32), approximate=True).astype(x.dtype)
