"""The generator's and the discriminator's heads, on one shared encoder."""

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from kgplm_jax import sharding
from kgplm_jax.architecture import Architecture
from kgplm_jax.models.layers import Dense, Norm, gelu
from kgplm_jax.models.transformer import Compute, Hidden, Transformer


class LMHead(nnx.Module):
    """RoBERTa's masked-LM head. Its output layer is the encoder's word embedding."""

    def __init__(self, sizes: Architecture, rngs: nnx.Rngs) -> None:
        self.dense = Dense(sizes.width, sizes.width, rngs)
        self.norm = Norm(sizes.width, sizes.norm_epsilon)
        self.bias = nnx.Param(jnp.zeros(sizes.vocabulary))

    def __call__(
        self, hidden: Float[Array, "... width"], words: Float[Array, "vocabulary width"]
    ) -> Float[Array, "... vocabulary"]:
        x = self.norm(gelu(self.dense(hidden)))
        return (x @ words.astype(x.dtype).T).astype(jnp.float32) + self.bias[...]


class Discriminator(nnx.Module):
    """The logit of Eq. 5: p(replaced) = sigmoid(wᵀ GELU(W h))."""

    def __init__(self, sizes: Architecture, rngs: nnx.Rngs) -> None:
        self.dense = Dense(sizes.width, sizes.width, rngs)
        self.out = Dense(sizes.width, 1, rngs)

    def __call__(self, hidden: Hidden) -> Float[Array, "batch length"]:
        return self.out(gelu(self.dense(hidden)).astype(jnp.float32))[..., 0]


class KgPLM(nnx.Module):
    """A masked language model that can also tell replaced tokens."""

    def __init__(self, sizes: Architecture, compute: Compute, rngs: nnx.Rngs) -> None:
        self.encoder = Transformer(sizes, compute, rngs)
        self.lm_head = LMHead(sizes, rngs)
        self.discriminator = Discriminator(sizes, rngs)

    def predict(
        self, hidden: Float[Array, "batch picks width"]
    ) -> Float[Array, "batch picks vocabulary"]:
        return sharding.by_row(self.lm_head(hidden, self.encoder.words[...]))
