"""KgPLM's objective, in the two-tower and the pipeline scheme.

Eq. 2   L_Gen                  generator_loss
Eq. 3   L_Disc                 discriminator_loss
Eq. 4   L_Gen + λ · L_Disc     KgPLMTask.loss_weights (the training step computes the sum)
Eq. 5   p(replaced)            models.heads.Discriminator
"""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from data_prep.corpus import Row
from kgplm_jax.distributed import sharding
from kgplm_jax.models.architecture import Architecture
from kgplm_jax.models.dropout import Seeds, split
from kgplm_jax.models.heads import KgPLM
from kgplm_jax.models.softmax import cross_entropy, sample
from kgplm_jax.models.transformer import Picks
from kgplm_jax.pretraining.corruption import Corrupted, Lookups, Vocabulary, k_mask, k_replace
from kgplm_jax.pretraining.masking import mask_spans
from kgplm_jax.pretraining.selection import budget
from kgplm_jax.pretraining.settings import ObjectiveConfig
from kgplm_jax.training.metrics import Auc, Mean, Metrics


class CorruptedBatch(NamedTuple):
    rows: Row
    ordinary: Bool[Array, "batch length"]
    masked: Corrupted
    replaced: Corrupted
    sample_keys: PRNGKeyArray


@dataclass(frozen=True)
class PretrainingTask:
    """Base class of our objectives and of users' own. Subclasses implement `step.Task`."""

    objective: ObjectiveConfig
    model_class: ClassVar[Any] = KgPLM

    @property
    def passes(self) -> int:
        """The number of times that the encoder reads each row in one step."""
        return 1

    @property
    def trains_discriminator(self) -> bool:
        """If False, the discriminator head is not exported, as it no longer fits the encoder."""
        return False

    def with_heads(self, model: KgPLM, seed: int) -> KgPLM:
        """Returns the model with any extra heads that this objective needs."""
        return model

    def flops(self, sizes: Architecture, length: int) -> float:
        """Returns the FLOPs of a training step per token position."""
        return sizes.pass_flops(length, self.objective.mask_ratio)


@dataclass(frozen=True)
class KgPLMTask(PretrainingTask):
    @property
    def passes(self) -> int:
        return len(self.loss_weights)

    @property
    def trains_discriminator(self) -> bool:
        return "discriminator_loss" in self.loss_weights

    @property
    def loss_weights(self) -> dict[str, float]:
        """The weights of Eq. 4. A loss with no weight or nothing to predict is not computed."""
        weights = {
            "generator_loss": float(self.objective.mask_ratio > 0),
            "discriminator_loss": self.objective.discriminator_weight,
        }
        return {name: weight for name, weight in weights.items() if weight}

    def flops(self, sizes: Architecture, length: int) -> float:
        masked = budget(self.objective.mask_ratio, length) / length
        passes = {
            "generator_loss": sizes.pass_flops(length, masked),
            "discriminator_loss": sizes.pass_flops(length) + 6 * sizes.width**2,
        }
        return sum(passes[name] for name in self.loss_weights)

    def prepare(
        self, rows: Row, keys: PRNGKeyArray, lookups: Lookups
    ) -> tuple[CorruptedBatch, dict[str, Array]]:
        objective = self.objective
        ratio, span_probability = objective.replace_ratio, objective.replace_span_probability
        replace_settings = ratio, span_probability, objective.max_replaced_span_share
        mask = mask_spans if objective.masking == "spans" else k_mask

        def corrupt(lookups: Lookups, row: Row, key: PRNGKeyArray) -> CorruptedBatch:
            vocabulary, table = lookups
            mask_key, replace_key, sample_key = jax.random.split(key, 3)
            masked = mask(
                mask_key, row, vocabulary, objective.mask_ratio, objective.mask_span_probability
            )
            replaced = k_replace(replace_key, row, vocabulary, table, *replace_settings)
            return CorruptedBatch(row, vocabulary.ordinary(row), masked, replaced, sample_key)

        # Selection runs a while loop. On its own rows, each device can end that loop by itself.
        examples = sharding.on_own_rows(jax.vmap(corrupt, (None, 0, 0)), lookups)(rows, keys)
        return examples, {
            "generator_loss": examples.masked.selection.tokens.sum(),
            "discriminator_loss": examples.ordinary.sum(),
            "tokens": (rows.segments > 0).sum(),
        }

    def measure(
        self, model: KgPLM, examples: CorruptedBatch, lookups: Lookups, seeds: Seeds | None
    ) -> Metrics:
        generator_seeds, discriminator_seeds = split(seeds, 2)
        metrics: Metrics = {}
        tokens = examples.rows.tokens
        if "generator_loss" in self.loss_weights:
            rows, masked = examples.rows, examples.masked
            # Computing logits only at the masked 15% of positions saves a quarter of the pass.
            positions = picks(masked, self.objective.mask_ratio)
            hidden = model.encoder(masked.tokens, rows.segments, generator_seeds, positions)
            logits = model.predict(hidden)
            metrics = generator_loss(logits, rows, positions)
            if self.objective.scheme == "pipeline":
                tokens = with_samples(examples, logits, positions, lookups.vocabulary)
        if "discriminator_loss" in self.loss_weights:
            tokens = jnp.where(examples.replaced.selection.tokens, examples.replaced.tokens, tokens)
            metrics |= discriminator_loss(model, examples, tokens, discriminator_seeds)
        return metrics


def picks(masked: Corrupted, ratio: float) -> Picks:
    """Returns `budget(ratio, length)` selected positions per row, padded with `length`."""
    length = masked.tokens.shape[1]
    positions = jnp.sort(jnp.where(masked.selection.tokens, jnp.arange(length), length))
    return positions[:, : budget(ratio, length)]


def generator_loss(
    logits: Float[Array, "batch picks vocabulary"], rows: Row, positions: Picks
) -> Metrics:
    """Returns L_Gen (Eq. 2), and the accuracy inside and outside spans."""
    targets = jnp.take_along_axis(rows.tokens, positions, axis=1, mode="clip")
    losses, correct = cross_entropy(logits, targets)
    used = positions < rows.tokens.shape[1]
    in_span = jnp.take_along_axis(rows.span_ids, positions, axis=1, mode="clip") >= 0
    return {
        "generator_loss": Mean.of(losses, used),
        "generator_span_accuracy": Mean.of(correct, used & in_span),
        "generator_other_accuracy": Mean.of(correct, used & ~in_span),
    }


def with_samples(
    examples: CorruptedBatch,
    logits: Float[Array, "batch picks vocabulary"],
    positions: Picks,
    vocabulary: Vocabulary,
) -> Int[Array, "batch length"]:
    """Returns the original rows with the generator's samples at the masks (section 3.4)."""

    def fill(key: PRNGKeyArray, tokens: Array, logits: Array, positions: Array) -> Array:
        samples = sample(key, logits, vocabulary.is_ordinary)
        return tokens.at[positions].set(samples, mode="drop")

    logits = jax.lax.stop_gradient(logits)
    return jax.vmap(fill)(examples.sample_keys, examples.rows.tokens, logits, positions)


def discriminator_loss(
    model: KgPLM, examples: CorruptedBatch, tokens: Int[Array, "batch length"], seeds: Seeds | None
) -> Metrics:
    """Returns L_Disc (Eq. 3), the token accuracy, and the AUC of replaced against intact spans."""
    rows, ordinary = examples.rows, examples.ordinary
    logits = model.discriminator(model.encoder(tokens, rows.segments, seeds))
    changed = tokens != rows.tokens
    losses = optax.sigmoid_binary_cross_entropy(logits, changed)

    def span_sums(values: Array) -> Float[Array, "batch spans"]:
        values = jnp.where(ordinary, values, 0).astype(jnp.float32)
        return jax.vmap(jax.ops.segment_sum, (0, 0, None))(values, rows.span_ids, tokens.shape[1])

    sizes = span_sums(ordinary)
    span_auc = Auc.of(
        span_sums(jax.lax.stop_gradient(logits)) / jnp.maximum(sizes, 1),
        positive=span_sums(changed & examples.replaced.selection.in_span) > 0,
        negative=(sizes > 0) & (span_sums(changed) == 0),
    )
    return {
        "discriminator_loss": Mean.of(losses, ordinary),
        "discriminator_accuracy": Mean.of((logits > 0) == changed, ordinary),
        "discriminator_span_auc": span_auc,
    }
