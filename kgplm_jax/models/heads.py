"""The models. Each is the same Transformer with different heads."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, ClassVar, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int

from kgplm_jax.distributed import compilation, sharding
from kgplm_jax.models.architecture import Architecture
from kgplm_jax.models.classifier_head import ClassifierHead
from kgplm_jax.models.dropout import Seeds, dropout, split
from kgplm_jax.models.layers import Dense, Linear, gelu, new_dense, new_norm
from kgplm_jax.models.transformer import Compute, Hidden, Transformer

NewHead = Callable[[Architecture, nnx.Rngs], nnx.Module]


class ModelWithHeads(nnx.Module):
    """The base class of the models. Its attributes control loading and exporting."""

    head_type = ""  # a key of `huggingface.head_types.HEAD_TYPES`
    transformer_name = "encoder"  # of the attribute, and so of its weights in a checkpoint
    optional_heads: ClassVar[dict[str, NewHead]] = {}  # initialized if the checkpoint lacks them
    own_heads: tuple[str, ...] = ()  # unknown to `transformers`, so not in model.safetensors

    @property
    def transformer(self) -> Transformer:
        """The model without its heads."""
        return getattr(self, self.transformer_name)


def shapes_of(kind: Callable[..., Any], sizes: Architecture, compute: Compute) -> Any:
    """Returns a model whose weights are shapes."""

    def build(key: Array) -> Any:  # one key serves all layers: deriving each one's is slow
        return kind(sizes, compute, SimpleNamespace(params=lambda: key))

    return jax.eval_shape(build, jax.eval_shape(jax.random.key, 0))


def drawn(make: Callable[[nnx.Rngs], Any], seed: int) -> Any:
    """Returns new random weights, from one program and not one for each operation."""
    return compilation.jit(lambda seed: make(nnx.Rngs(jax.random.key(seed))))(np.uint32(seed))


class HeadTransform(nnx.Module):
    """The layers with which the masked-LM head starts, and each of ModernBERT's heads."""

    def __init__(self, sizes: Architecture, rngs: nnx.Rngs) -> None:
        self.dense = new_dense(sizes, sizes.width, sizes.width, rngs)
        self.norm = new_norm(sizes)

    def transform(self, hidden: Float[Array, "... width"]) -> Float[Array, "... width"]:
        return self.norm(gelu(self.dense(hidden)))


class LMHead(HeadTransform):
    """The masked-LM head. Its output layer is the encoder's word embedding."""

    def __init__(self, sizes: Architecture, rngs: nnx.Rngs) -> None:
        super().__init__(sizes, rngs)
        self.bias = nnx.Param(jnp.zeros(sizes.vocabulary))

    def __call__(
        self, hidden: Float[Array, "... width"], encoder: Transformer
    ) -> Float[Array, "... vocabulary"]:
        return encoder.logits(self.transform(hidden)) + self.bias[...]


class Discriminator(nnx.Module):
    """The logit of Eq. 5: p(replaced) = sigmoid(wᵀ GELU(W h))."""

    def __init__(self, sizes: Architecture, rngs: nnx.Rngs) -> None:
        self.dense = Dense(sizes.width, sizes.width, rngs)
        self.out = Dense(sizes.width, 1, rngs)

    def __call__(self, hidden: Hidden) -> Float[Array, "batch length"]:
        # Written as a sum, this float32 product needs no float32 copy of the hidden states.
        return (gelu(self.dense(hidden)) * self.out.kernel[:, 0]).sum(-1) + self.out.bias[0]


class KgPLM(ModelWithHeads):
    """A masked language model that also detects replaced tokens."""

    head_type = "masked_lm"
    optional_heads: ClassVar[dict[str, NewHead]] = {"discriminator": Discriminator}
    own_heads: tuple[str, ...] = ("discriminator",)

    def __init__(self, sizes: Architecture, compute: Compute, rngs: nnx.Rngs) -> None:
        self.encoder = Transformer(sizes, compute, rngs)
        self.lm_head = LMHead(sizes, rngs)
        self.discriminator = Discriminator(sizes, rngs)

    def predict(
        self, hidden: Float[Array, "batch picks width"]
    ) -> Float[Array, "batch picks vocabulary"]:
        return sharding.by_row(self.lm_head(hidden, self.encoder))


class QAModel(ModelWithHeads):
    """Scores each token as the start and as the end of an answer."""

    head_type = "qa"
    optional_heads: ClassVar[dict[str, NewHead]] = {
        "qa_outputs": lambda sizes, rngs: Dense(sizes.width, 2, rngs),
        "head": HeadTransform,
    }

    def __init__(self, sizes: Architecture, compute: Compute, rngs: nnx.Rngs) -> None:
        self.encoder = Transformer(sizes, compute, rngs)
        self.qa_outputs = Dense(sizes.width, 2, rngs)
        if sizes.head_transform:
            self.head = HeadTransform(sizes, rngs)

    def bounds(self, hidden: Hidden, seeds: Seeds | None = None) -> Float[Array, "batch length 2"]:
        """`seeds` may be the encoder's: the head's dropout is independent of its masks."""
        sizes = self.encoder.sizes
        hidden = self.head.transform(hidden) if sizes.head_transform else hidden
        own_seeds = split(seeds, sizes.depth + 2)[-1]
        return self.qa_outputs(dropout(hidden.astype(jnp.float32), own_seeds, sizes.qa_dropout))


class SequenceClassifier(ModelWithHeads):
    """An encoder with its family's classification head. Without `outputs`: no last layer."""

    head_type = "classification"
    optional_heads: ClassVar[dict[str, NewHead]] = {
        "pooler": lambda sizes, rngs: Dense(sizes.width, sizes.width, rngs),
        "head": HeadTransform,
    }

    def __init__(
        self,
        sizes: Architecture,
        compute: Compute,
        rngs: nnx.Rngs,
        form: ClassifierHead,
        outputs: int = 0,
    ) -> None:
        self.encoder, self.form = Transformer(sizes, compute, rngs), nnx.static(form)
        if form.activation == "gelu":
            self.head = HeadTransform(sizes, rngs)
        else:
            self.pooler = Dense(sizes.width, sizes.width, rngs)
        if outputs:
            self.classifier = Dense(sizes.width, outputs, rngs)

    def classify(
        self,
        tokens: Int[Array, "batch length"],
        segments: Int[Array, "batch length"],
        types: Int[Array, "batch length"],
        seeds: Seeds | None,
        texts: int,
    ) -> Float[Array, "batch texts outputs"]:
        """Returns the logits of segments 1 to `texts` of each row."""
        form, (body_seeds, input_seeds, output_seeds) = self.form, split(seeds, 3)
        members = segments[:, None, :] == jnp.arange(1, texts + 1)[:, None]
        if form.pooling == "cls":
            x = self.encoder(tokens, segments, body_seeds, members.argmax(-1), types)
        else:
            hidden = self.encoder(tokens, segments, body_seeds, types=types)
            x = jax.vmap(_segment_means, (0, 0, None))(hidden.astype(jnp.float32), segments, texts)
            x = x.astype(hidden.dtype)
        x = dropout(x, input_seeds, form.dropout * form.input_dropout)
        if form.activation == "gelu":
            x = self.head.transform(x)
        else:
            x = (jnp.tanh if form.activation == "tanh" else jax.nn.relu)(self.pooler(x))
        return self.classifier(dropout(x.astype(jnp.float32), output_seeds, form.dropout))


def _segment_means(
    x: Float[Array, "length width"], segments: Int[Array, " length"], texts: int
) -> Float[Array, "texts width"]:
    sizes = jnp.maximum(jnp.bincount(segments, length=texts + 1), 1)
    return (jax.ops.segment_sum(x, segments, texts + 1) / sizes[:, None])[1:]


class CausalLM(ModelWithHeads):
    """A decoder. With `outputs`, it also has the task head Wy of GPT's paper."""

    transformer_name = "decoder"

    def __init__(
        self, sizes: Architecture, compute: Compute, rngs: nnx.Rngs, outputs: int = 0
    ) -> None:
        self.decoder = Transformer(sizes, compute, rngs)
        self.head_type = "classification" if outputs else "causal_lm"
        if outputs:
            self.score = Linear(sizes.width, outputs, rngs)

    def predict(self, hidden: Hidden) -> Float[Array, "batch length vocabulary"]:
        return sharding.by_row(self.decoder.logits(hidden))


LanguageModel = TypeVar("LanguageModel", bound=KgPLM | CausalLM)
