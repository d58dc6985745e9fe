"""The Transformer of RoBERTa, BERT and GPT, over packed rows."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from kgplm_jax.distributed import sharding
from kgplm_jax.models.architecture import Architecture
from kgplm_jax.models.attention import Kernel, attend
from kgplm_jax.models.dropout import Seeds, dropout, split
from kgplm_jax.models.layers import INITIALIZER, Dense, Norm, gather, gelu, tanh_gelu
from kgplm_jax.models.segments import starts

Hidden = Float[Array, "batch length width"]
Picks = Int[Array, "batch picks"]


@dataclass(frozen=True)
class Compute:
    """How the model is computed. These options change the result only by rounding."""

    dtype: str = "float32"
    attention: Kernel = "plain"
    remat: bool = False


class Block(nnx.Module):
    """Attention and then an MLP, each followed by a residual connection and a layer norm."""

    def __init__(self, sizes: Architecture, compute: Compute, rngs: nnx.Rngs) -> None:
        self.sizes, self.compute = sizes, compute
        self.qkv = Dense(sizes.width, 3 * sizes.width, rngs)
        self.attention_out = Dense(sizes.width, sizes.width, rngs)
        self.attention_norm = Norm(sizes.width, sizes.norm_epsilon)
        self.mlp_in = Dense(sizes.width, sizes.inner_width, rngs)
        self.mlp_out = Dense(sizes.inner_width, sizes.width, rngs)
        self.mlp_norm = Norm(sizes.width, sizes.norm_epsilon)

    def __call__(
        self,
        x: Hidden,
        segments: Int[Array, "batch length"],
        seeds: Seeds | None,
        at: Picks | None,
    ) -> Hidden:
        weight_seeds, attention_seeds, mlp_seeds = split(seeds, 3)
        x = self.attend(x, segments, weight_seeds, attention_seeds, at)
        return self.contract(x, self.expand(x), mlp_seeds)

    def attend(
        self,
        x: Hidden,
        segments: Int[Array, "batch length"],
        weight_seeds: Seeds | None = None,
        output_seeds: Seeds | None = None,
        at: Picks | None = None,
    ) -> Hidden:
        sizes, kernel = self.sizes, self.compute.attention
        qkv = sharding.by_row(self.qkv(x)).reshape(*segments.shape, 3, sizes.heads, -1)
        mixed = attend(qkv, segments, weight_seeds, sizes.attention_dropout, kernel, sizes.causal)
        mixed = mixed.reshape(x.shape)
        if at is not None:
            x, mixed = gather(x, at), gather(mixed, at)
        update = dropout(self.attention_out(mixed), output_seeds, sizes.dropout)
        return sharding.by_row(self.attention_norm(x + update))

    def expand(self, x: Hidden) -> Float[Array, "batch length inner"]:
        """The first half of the MLP."""
        activation = gelu if self.sizes.exact_gelu else tanh_gelu
        return activation(sharding.by_row(self.mlp_in(x)))

    def contract(
        self, x: Hidden, inner: Float[Array, "batch length inner"], seeds: Seeds | None = None
    ) -> Hidden:
        """The second half of the MLP, with the residual connection from its input `x`."""
        update = dropout(self.mlp_out(inner), seeds, self.sizes.dropout)
        return sharding.by_row(self.mlp_norm(x + update))


# Under jit, a block is traced once for all layers.
_apply_block = jax.jit(Block.__call__)


class Transformer(nnx.Module):
    def __init__(self, sizes: Architecture, compute: Compute, rngs: nnx.Rngs) -> None:
        self.sizes, self.compute = sizes, compute
        self.words = nnx.Param(INITIALIZER(rngs.params(), (sizes.vocabulary, sizes.width)))
        self.positions = nnx.Param(INITIALIZER(rngs.params(), (sizes.positions, sizes.width)))
        if sizes.token_types:
            shape = sizes.token_types, sizes.width
            self.token_types = nnx.Param(INITIALIZER(rngs.params(), shape))
        if sizes.embedding_norm:
            self.norm = Norm(sizes.width, sizes.norm_epsilon)
        self.blocks = nnx.List(Block(sizes, compute, rngs) for _ in range(sizes.depth))

    def __call__(
        self,
        tokens: Int[Array, "batch length"],
        segments: Int[Array, "batch length"],
        seeds: Seeds | None = None,
        at: Picks | None = None,
        types: Int[Array, "batch length"] | None = None,
    ) -> Hidden:
        """Encodes each segment as if it were alone in its row. Without `seeds`, dropout is off.

        With `at`, it returns only those positions' states, which skips most of the last block.
        """
        embedding_seeds, *block_seeds = split(seeds, 1 + self.sizes.depth)
        x = self.embed(tokens, segments, types, embedding_seeds)
        apply = jax.checkpoint(_apply_block) if self.compute.remat else _apply_block
        for block, own_seeds in zip(self.blocks, block_seeds, strict=True):
            x = apply(block, x, segments, own_seeds, at if block is self.blocks[-1] else None)
        return x

    @jax.jit
    def embed(
        self,
        tokens: Int[Array, "batch length"],
        segments: Int[Array, "batch length"],
        types: Int[Array, "batch length"] | None,
        seeds: Seeds | None,
    ) -> Hidden:
        positions = self.sizes.first_position + jnp.arange(tokens.shape[1]) - starts(segments)
        x = self.words[...][tokens] + self.positions[...][positions]
        if self.sizes.token_types:
            x += self.token_types[...][0 if types is None or self.sizes.token_types == 1 else types]
        x = sharding.by_row(x)
        x = self.norm(x) if self.sizes.embedding_norm else x
        return dropout(x, seeds, self.sizes.dropout).astype(self.compute.dtype)
