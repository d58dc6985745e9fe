"""A decoder's objective, GPT's L₁: predict each token from those before it in its document."""

from dataclasses import dataclass
from typing import Any, ClassVar

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from data_prep.corpus import Row
from kgplm_jax.models import chunked
from kgplm_jax.models.architecture import Architecture
from kgplm_jax.models.dropout import Seeds
from kgplm_jax.models.heads import CausalLM
from kgplm_jax.models.transformer import Hidden
from kgplm_jax.pretraining.kgplm import PretrainingTask
from kgplm_jax.training.metrics import Mean, Metrics, Perplexity


@dataclass(frozen=True)
class NextTokenTask(PretrainingTask):
    """A token outside the knowledge spans counts `objective.other_weight` times one within."""

    model_class: ClassVar[Any] = CausalLM

    @property
    def loss_weights(self) -> dict[str, float]:
        return {"lm_loss": 1.0}

    def flops(self, sizes: Architecture, length: int) -> float:
        return sizes.pass_flops(length, predicted=1)

    def prepare(self, rows: Row, keys: PRNGKeyArray, lookups: Any) -> tuple[Any, dict[str, Array]]:
        return rows, {"lm_loss": self.weights(rows).sum(), "tokens": (rows.segments > 0).sum()}

    def weights(self, rows: Row) -> Float[Array, "batch length"]:
        """Returns how much the prediction at each position counts."""
        other = 1.0 if self.objective.other_weight is None else self.objective.other_weight
        return has_next(rows) * jnp.where(following(rows.span_ids) >= 0, 1.0, other)

    def measure(self, model: CausalLM, rows: Row, lookups: Any, seeds: Seeds | None) -> Metrics:
        return self.of_states(model, model.decoder(rows.tokens, rows.segments, seeds), rows)

    def of_states(self, model: CausalLM, hidden: Hidden, rows: Row) -> Metrics:
        layer, weights = model.decoder.output_layer, self.weights(rows)
        total, losses = chunked.cross_entropy(layer, hidden, following(rows.tokens), weights)
        # The perplexity counts every token alike.
        plain = Perplexity(*Mean.of(losses, has_next(rows)))
        return {"lm_loss": Mean(total, weights.sum()), "perplexity": plain}


def following(array: Array) -> Array:
    """Returns the next position's value at each position, and 0 at the last."""
    return jnp.pad(array[:, 1:], [(0, 0), (0, 1)])


def has_next(rows: Row) -> Bool[Array, "batch length"]:
    return (rows.segments > 0) & (rows.segments == following(rows.segments))
