"""The Transformer of every family of models, over packed rows. `Architecture` configures it."""

from dataclasses import dataclass

import jax
from flax import nnx
from jaxtyping import Array, Float, Int

from kgplm_jax.distributed import sharding
from kgplm_jax.models.architecture import Architecture
from kgplm_jax.models.attention import Kernel, attend
from kgplm_jax.models.dropout import Seeds, dropout, split
from kgplm_jax.models.layers import (
    INITIALIZER,
    Norm,
    gather,
    geglu,
    gelu,
    new_dense,
    new_norm,
    tanh_gelu,
)
from kgplm_jax.models.rotary import rotate
from kgplm_jax.models.segments import positions

Hidden = Float[Array, "batch length width"]
Picks = Int[Array, "batch picks"]


@dataclass(frozen=True)
class Compute:
    """How the model is computed. These options change the result only by rounding."""

    dtype: str = "float32"
    attention: Kernel = "plain"
    remat: bool = False


class Block(nnx.Module):
    """Attention and then an MLP, each with a residual connection and a layer norm.

    The norm follows the residual sum, or with `pre_norm` comes first in the branch. Nothing then
    rescales the sum, which grows large, so it stays in float32.
    """

    def __init__(self, sizes: Architecture, compute: Compute, rngs: nnx.Rngs, number: int) -> None:
        self.sizes, self.compute, self.window = sizes, compute, sizes.window_of(number)
        self.qkv = new_dense(sizes, sizes.width, 3 * sizes.width, rngs)
        self.attention_out = new_dense(sizes, sizes.width, sizes.width, rngs)
        has_normalized_input = sizes.pre_norm and sizes.embedding_norm and number == 0
        self.attention_norm = None if has_normalized_input else new_norm(sizes)
        self.mlp_in = new_dense(sizes, sizes.width, sizes.mlp_in_width, rngs)
        self.mlp_out = new_dense(sizes, sizes.inner_width, sizes.width, rngs)
        self.mlp_norm = new_norm(sizes)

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
        qkv = sharding.by_row(self.qkv(self._branch(x, self.attention_norm)))
        qkv = qkv.reshape(*segments.shape, 3, sizes.heads, -1)
        if base := sizes.rotary_base if self.window is None else sizes.local_rotary_base:
            qkv = rotate(qkv, positions(segments), base)
        rate = sizes.attention_dropout
        mixed = attend(qkv, segments, weight_seeds, rate, kernel, sizes.causal, self.window)
        mixed = mixed.reshape(x.shape)
        if at is not None:
            x, mixed = gather(x, at), gather(mixed, at)
        rate = getattr(sizes, sizes.attention_out_dropout) if sizes.attention_out_dropout else 0
        update = dropout(self.attention_out(mixed), output_seeds, rate)
        return self._residual(x, update, self.attention_norm)

    def mlp_input(self, x: Hidden) -> Hidden:
        """What the MLP's first matrix is multiplied by."""
        return self._branch(x, self.mlp_norm)

    def expand(self, x: Hidden) -> Float[Array, "batch length inner"]:
        """The first half of the MLP."""
        activation = geglu if self.sizes.gated_mlp else gelu if self.sizes.exact_gelu else tanh_gelu
        return activation(sharding.by_row(self.mlp_in(self.mlp_input(x))))

    def contract(
        self, x: Hidden, inner: Float[Array, "batch length inner"], seeds: Seeds | None = None
    ) -> Hidden:
        """The second half of the MLP, with the residual connection from its input `x`."""
        if self.sizes.gated_mlp:
            update = self.mlp_out(dropout(inner, seeds, self.sizes.dropout))
        else:
            update = dropout(self.mlp_out(inner), seeds, self.sizes.dropout)
        return self._residual(x, update, self.mlp_norm)

    def _branch(self, x: Hidden, norm: Norm | None) -> Hidden:
        if not self.sizes.pre_norm:
            return x
        return (norm(x) if norm else x).astype(self.compute.dtype)

    def _residual(self, x: Hidden, update: Hidden, norm: Norm | None) -> Hidden:
        return sharding.by_row(norm(x + update) if norm and not self.sizes.pre_norm else x + update)


# Under jit, a block is traced once for all layers of its kind.
_apply_block = jax.jit(Block.__call__)


class Transformer(nnx.Module):
    def __init__(self, sizes: Architecture, compute: Compute, rngs: nnx.Rngs) -> None:
        self.sizes, self.compute = sizes, compute
        self.words = nnx.Param(INITIALIZER(rngs.params(), (sizes.vocabulary, sizes.width)))
        if not sizes.rotary_base:
            self.positions = nnx.Param(INITIALIZER(rngs.params(), (sizes.positions, sizes.width)))
        if sizes.token_types:
            shape = sizes.token_types, sizes.width
            self.token_types = nnx.Param(INITIALIZER(rngs.params(), shape))
        if sizes.embedding_norm:
            self.norm = new_norm(sizes)
        self.blocks = nnx.List(Block(sizes, compute, rngs, number) for number in range(sizes.depth))
        if sizes.pre_norm:
            self.final_norm = new_norm(sizes)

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
        return self.final_norm(x).astype(self.compute.dtype) if self.sizes.pre_norm else x

    @jax.jit
    def embed(
        self,
        tokens: Int[Array, "batch length"],
        segments: Int[Array, "batch length"],
        types: Int[Array, "batch length"] | None,
        seeds: Seeds | None,
    ) -> Hidden:
        x = sharding.look_up(self.words[...], tokens)
        if not self.sizes.rotary_base:
            x += self.positions[...][self.sizes.first_position + positions(segments)]
        if self.sizes.token_types:
            x += self.token_types[...][0 if types is None or self.sizes.token_types == 1 else types]
        x = sharding.by_row(x)
        x = self.norm(x) if self.sizes.embedding_norm else x
        x = dropout(x, seeds, self.sizes.dropout)
        return x if self.sizes.pre_norm else x.astype(self.compute.dtype)
