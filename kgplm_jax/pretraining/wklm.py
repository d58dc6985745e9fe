"""WKLM (Xiong et al. 2020), the paper's baseline: it predicts whether each mention was replaced.

The same forward pass also gives a masked-LM loss on the tokens outside the mentions.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from data_prep.corpus import Row
from kgplm_jax.distributed import sharding
from kgplm_jax.models.dropout import Seeds
from kgplm_jax.models.heads import KgPLM, drawn
from kgplm_jax.models.layers import Dense, gather
from kgplm_jax.pretraining import corruption
from kgplm_jax.pretraining.corruption import Corrupted, Lookups, k_mask
from kgplm_jax.pretraining.kgplm import PretrainingTask, generator_loss, picks
from kgplm_jax.training.metrics import Auc, Mean, Metrics


class WKLM(KgPLM):
    """Adds a linear classifier on the hidden states just before and just after a mention."""

    own_heads = ("discriminator", "mention")

    def __init__(self, model: KgPLM, seed: int) -> None:
        self.encoder, self.lm_head = model.encoder, model.lm_head
        self.discriminator = model.discriminator
        self.mention = nnx.Dict(out=drawn(partial(Dense, 2 * model.encoder.sizes.width, 1), seed))


class Mentions(NamedTuple):
    """The mentions of a row. Each array is indexed by span id."""

    exists: Bool[Array, "*batch spans"]
    first: Int[Array, "*batch spans"]
    last: Int[Array, "*batch spans"]
    fake: Bool[Array, "*batch spans"]


class MentionBatch(NamedTuple):
    rows: Row
    seen: Corrupted  # the model's input; its `selection` marks the masked tokens only
    mentions: Mentions


@dataclass(frozen=True)
class WKLMTask(PretrainingTask):
    @property
    def loss_weights(self) -> dict[str, float]:
        return {"generator_loss": 1.0, "discriminator_loss": self.objective.discriminator_weight}

    def with_heads(self, model: KgPLM, seed: int) -> KgPLM:
        return WKLM(model, seed)

    def prepare(
        self, rows: Row, keys: PRNGKeyArray, lookups: Lookups
    ) -> tuple[MentionBatch, dict[str, Array]]:
        def corrupt(lookups: Lookups, row: Row, key: PRNGKeyArray) -> MentionBatch:
            mask_key, replace_key = jax.random.split(key)
            # Mentions are marked as padding here, so that they are never masked.
            outside = row._replace(segments=row.segments * (row.span_ids < 0))
            masked = k_mask(mask_key, outside, lookups.vocabulary, self.objective.mask_ratio, 0.0)
            probability = self.objective.replace_span_probability
            tokens, mentions = replace_mentions(replace_key, row, lookups, probability)
            seen = jnp.where(masked.selection.tokens, masked.tokens, tokens)
            return MentionBatch(row, masked._replace(tokens=seen), mentions)

        examples = sharding.on_own_rows(jax.vmap(corrupt, (None, 0, 0)), lookups)(rows, keys)
        return examples, {
            "generator_loss": examples.seen.selection.tokens.sum(),
            "discriminator_loss": examples.mentions.exists.sum(),
            "tokens": (rows.segments > 0).sum(),
        }

    def measure(
        self, model: WKLM, examples: MentionBatch, lookups: Lookups, seeds: Seeds | None
    ) -> Metrics:
        rows, seen, (exists, first, last, fake) = examples
        hidden = model.encoder(seen.tokens, rows.segments, seeds)
        positions = picks(seen, self.objective.mask_ratio)
        metrics = generator_loss(model.predict(gather(hidden, positions)), rows, positions)
        borders = [gather(hidden, first - 1), gather(hidden, last + 1)]
        logits = model.mention["out"](jnp.concatenate(borders, -1).astype(jnp.float32))[..., 0]
        return metrics | {
            "discriminator_loss": Mean.of(optax.sigmoid_binary_cross_entropy(logits, fake), exists),
            "discriminator_accuracy": Mean.of((logits > 0) == fake, exists),
            "discriminator_span_auc": Auc.of(logits, fake, exists & ~fake),
        }


def replace_mentions(
    key: PRNGKeyArray, row: Row, lookups: Lookups, probability: float
) -> tuple[Int[Array, " length"], Mentions]:
    """Replaces each mention with `probability`, unless the mention before it was replaced."""
    coin_key, name_key = jax.random.split(key)
    (length,) = row.tokens.shape
    numbers = positions = jnp.arange(length)
    span_ids = jnp.where(row.segments > 0, row.span_ids, -1)
    last = jax.ops.segment_max(positions, span_ids, length).clip(min=-1)
    first = jax.ops.segment_min(positions, span_ids, length).clip(max=length)
    exists, articles = last >= 0, jnp.asarray(row.segments)[last]

    drawn = exists & (corruption.replaceable_spans(row)[last] >= 0)
    drawn &= jax.random.bernoulli(coin_key, probability, (length,))
    # Of consecutive mentions drawn in one article, the first, third, ... are replaced.
    continues = jnp.roll(drawn, 1) & (articles == jnp.roll(articles, 1))
    chosen = drawn & ((numbers - jax.lax.cummax(jnp.where(continues, 0, numbers))) % 2 == 0)

    names = corruption.fake_names(name_key, row, lookups.table)
    tokens = jnp.where((span_ids >= 0) & chosen[span_ids], names, row.tokens)
    # Another entity may have the very same name.
    fake = jax.ops.segment_sum((tokens != row.tokens).astype(jnp.int32), span_ids, length) > 0
    return tokens, Mentions(exists, first, last, fake)
