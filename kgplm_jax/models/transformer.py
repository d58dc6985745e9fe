"""The Transformer of every family of models, over packed rows. `Architecture` configures it."""

import importlib
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from kgplm_jax.distributed import compilation, sharding
from kgplm_jax.models import rotary, softmax
from kgplm_jax.models.architecture import Architecture
from kgplm_jax.models.attention import Kernel, attend
from kgplm_jax.models.dropout import Seeds, dropout, split
from kgplm_jax.models.layers import (
    ACTIVATIONS,
    INITIALIZER,
    Dense,
    Linear,
    Norm,
    RMSNorm,
    gated,
    gather,
    new_dense,
    new_norm,
)
from kgplm_jax.models.matmul import linear
from kgplm_jax.models.segments import positions

Hidden = Float[Array, "batch length width"]
Picks = Int[Array, "batch picks"]


@dataclass(frozen=True)
class Compute:
    """How the model is computed. These options change the result only by rounding."""

    dtype: str = "float32"
    attention: Kernel = "plain"
    remat: bool = False
    fused_rows: bool = False  # use `kernels.rows` where the architecture has such layers


class Block(nnx.Module):
    """Attention and then an MLP, each with a residual connection and a layer norm.

    The norm follows the residual sum, or with `pre_norm` comes first in the branch. Nothing then
    rescales the sum, which grows large, so it stays in float32.
    """

    def __init__(self, sizes: Architecture, compute: Compute, rngs: nnx.Rngs, number: int) -> None:
        self.sizes, self.compute, self.window = sizes, compute, sizes.window_of(number)
        projection = Dense if sizes.biases or sizes.qkv_bias else Linear
        self.qkv = projection(sizes.width, sum(sizes.qkv_widths), rngs)
        if sizes.head_norm:
            self.query_norm = RMSNorm(sizes.head_size, sizes.norm_epsilon)
            self.key_norm = RMSNorm(sizes.head_size, sizes.norm_epsilon)
        self.attention_out = new_dense(sizes, sizes.qkv_widths[0], sizes.width, rngs)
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
        qkv, rate = self.project(x, positions(segments)), sizes.attention_dropout
        mixed = attend(qkv, segments, weight_seeds, rate, kernel, sizes.causal, self.window)
        return self.merge(x, mixed, output_seeds, at)

    def project(
        self, x: Hidden, positions: Int[Array, "batch length"]
    ) -> Float[Array, "batch length parts key_heads size"]:
        """The first third of attention: the queries, keys and values, as `attend` reads them."""
        sizes = self.sizes
        qkv = sharding.by_row(self.qkv(self._branch(x, self.attention_norm)))
        qkv = qkv.reshape(*x.shape[:2], -1, sizes.key_heads, sizes.head_size)
        if sizes.group > 1 or sizes.head_norm:
            queries, keys, values = jnp.split(qkv, [sizes.group, sizes.group + 1], axis=2)
            if sizes.head_norm:
                queries, keys = self.query_norm(queries), self.key_norm(keys)
            queries = queries.reshape(*x.shape[:2], sizes.key_heads, sizes.group, -1)
            qkv = jnp.concatenate([queries.swapaxes(2, 3), keys, values], axis=2)
        if base := sizes.rotary_base if self.window is None else sizes.local_rotary_base:
            angles = rotary.angles(positions, sizes.head_size, base, sizes.rotary_scaling)
            qkv = (self._fused or rotary).rotate(qkv, *angles)
        return qkv

    def merge(
        self,
        x: Hidden,
        mixed: Float[Array, "batch length heads size"],
        seeds: Seeds | None = None,
        at: Picks | None = None,
    ) -> Hidden:
        """The last third of attention, with the residual connection from its input `x`."""
        sizes, mixed = self.sizes, mixed.reshape(*x.shape[:2], -1)
        if at is not None:
            x, mixed = gather(x, at), gather(mixed, at)
        rate = getattr(sizes, sizes.attention_out_dropout) if sizes.attention_out_dropout else 0
        return self._residual(x, self.attention_out, mixed, seeds, rate, self.attention_norm)

    def mlp_input(self, x: Hidden) -> Hidden:
        """What the MLP's first matrix is multiplied by."""
        return self._branch(x, self.mlp_norm)

    def expand(self, x: Hidden) -> Float[Array, "batch length inner"]:
        """The first half of the MLP."""
        layer, inputs, activation = self.mlp_in, self.mlp_input(x), self.sizes.activation
        fused = self._fused if activation == "gelu" else None
        if self.sizes.gated_mlp:
            both = sharding.by_row(layer(inputs))
            return fused.geglu(both) if fused else gated(both, activation)
        if fused and isinstance(layer, Dense):
            return fused.biased_gelu(linear(inputs, layer.kernel[...]), layer.bias[...])
        return ACTIVATIONS[activation](sharding.by_row(layer(inputs)))

    def contract(
        self, x: Hidden, inner: Float[Array, "batch length inner"], seeds: Seeds | None = None
    ) -> Hidden:
        """The second half of the MLP, with the residual connection from its input `x`."""
        rate = self.sizes.dropout
        if self.sizes.gated_mlp:
            inner, rate = dropout(inner, seeds, rate), 0
        return self._residual(x, self.mlp_out, inner, seeds, rate, self.mlp_norm)

    @property
    def _fused(self) -> Any:
        """The module of the fused layers, if they are used. Not every JAX can import it."""
        name = "kgplm_jax.models.kernels.rows"
        return importlib.import_module(name) if self.compute.fused_rows else None

    def _branch(self, x: Hidden, norm: Norm | RMSNorm | None) -> Hidden:
        if not self.sizes.pre_norm:
            return x
        return (norm(x) if norm else x).astype(self.compute.dtype)

    def _residual(
        self,
        x: Hidden,
        layer: Dense | Linear,
        inputs: Array,
        seeds: Seeds | None,
        rate: float,
        norm: Norm | RMSNorm | None,
    ) -> Hidden:
        """Returns `x + dropout(layer(inputs))`, and with post-norm the `norm` of that."""
        norm = None if self.sizes.pre_norm else norm
        fused = self._fused
        if fused and isinstance(layer, Dense) and isinstance(norm, Norm) and norm.bias is not None:
            vectors = layer.bias[...], norm.scale[...], norm.bias[...]
            update = linear(inputs, layer.kernel[...])
            return fused.residual_norm(x, update, *vectors, seeds, rate, norm.epsilon)
        total = x + dropout(layer(inputs), seeds, rate)
        return sharding.by_row(norm(total) if norm else total)


# Under jit, a block is traced once for all layers of its kind.
_apply_block = compilation.jit(Block.__call__)

_last_norm = compilation.jit(lambda norm, x, dtype: norm(x).astype(dtype), static_argnums=2)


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
        if not sizes.tied:
            self.output = nnx.Param(INITIALIZER(rngs.params(), (sizes.vocabulary, sizes.width)))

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
        return self.finish(x)

    def finish(self, x: Hidden) -> Hidden:
        """Returns the last hidden states, from the last block's output."""
        return _last_norm(self.final_norm, x, self.compute.dtype) if self.sizes.pre_norm else x

    @property
    def output_layer(self) -> Float[Array, "vocabulary width"]:
        return (self.words if self.sizes.tied else self.output)[...]

    def logits(self, x: Float[Array, "... width"]) -> Float[Array, "... vocabulary"]:
        words, size = self.output_layer, self.sizes.vocabulary
        if self.compute.fused_rows:  # a GPU is a little faster on whole groups of the softmax
            words = jnp.pad(words, [(0, -size % softmax.GROUP), (0, 0)])
        return linear(x, words, transposed=True)[..., :size].astype(jnp.float32)

    @compilation.jit
    def embed(
        self,
        tokens: Int[Array, "batch length"],
        segments: Int[Array, "batch length"],
        types: Int[Array, "batch length"] | None,
        seeds: Seeds | None,
    ) -> Hidden:
        return self.embed_at(tokens, positions(segments), types, seeds)

    def embed_at(
        self,
        tokens: Int[Array, "batch length"],
        positions: Int[Array, "batch length"],
        types: Int[Array, "batch length"] | None = None,
        seeds: Seeds | None = None,
    ) -> Hidden:
        x = sharding.look_up(self.words[...], tokens)
        if not self.sizes.rotary_base:
            x += self.positions[...][self.sizes.first_position + positions]
        if self.sizes.token_types:
            x += self.token_types[...][0 if types is None or self.sizes.token_types == 1 else types]
        x = sharding.by_row(x)
        x = self.norm(x) if self.sizes.embedding_norm else x
        x = dropout(x, seeds, self.sizes.dropout)
        return x if self.sizes.pre_norm else x.astype(self.compute.dtype)
