"""Replays ordinary text beside any objective, to keep predictions near the starting model's."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from kgplm_jax.distributed import sharding
from kgplm_jax.models import flatten
from kgplm_jax.models.dropout import Seeds
from kgplm_jax.models.heads import CausalLM, KgPLM
from kgplm_jax.pretraining.retention.directions import Damping
from kgplm_jax.pretraining.retention.general_text import GeneralRows
from kgplm_jax.training.metrics import Mean, Metrics
from kgplm_jax.training.step import Task

MASK_RATIO = 0.25


class RetentionLookups(NamedTuple):
    objective: Any  # the wrapped task's own
    general: GeneralRows | None
    start: dict[str, Array]  # the starting values of the trained weights, for replay
    dampings: dict[str, Damping]


class Replayed(NamedTuple):
    tokens: Int[Array, "batch length"]
    segments: Int[Array, "batch length"]
    positions: Int[Array, "batch picks"]
    used: Bool[Array, "batch picks"]


@dataclass(frozen=True)
class ReplayTask:
    """Adds one short row of ordinary text to each training row, if `weight` is above 0."""

    objective: Task
    weight: float
    mask_id: int | None  # None for a decoder, which reads the text as it is

    @property
    def loss_weights(self) -> dict[str, float]:
        return self.objective.loss_weights | ({"replay_loss": self.weight} if self.weight else {})

    def prepare(
        self, rows: Any, keys: PRNGKeyArray, lookups: RetentionLookups
    ) -> tuple[Any, dict[str, Array]]:
        examples, counts = self.objective.prepare(rows, keys, lookups.objective)
        if not self.weight:
            return (examples, None), counts
        draw = sharding.on_own_rows(jax.vmap(self._draw, (None, 0, 0)), lookups.general)
        replayed = draw(keys, rows.segments.any(1))
        return (examples, replayed), counts | {"replay_loss": replayed.used.sum()}

    def _draw(self, general: GeneralRows, key: PRNGKeyArray, is_real: Array) -> Replayed:
        row_key, mask_key = jax.random.split(jax.random.fold_in(key, 2**31 - 1))
        number = jax.random.randint(row_key, (), 0, len(general.tokens))
        tokens, segments, weights = (field[number] for field in general)
        scores = jnp.log(weights) + jax.random.gumbel(mask_key, tokens.shape)
        positions = jnp.argsort(-scores)[: max(1, round(MASK_RATIO * len(tokens)))]
        used = (weights[positions] > 0) & is_real
        if self.mask_id is not None:
            tokens = tokens.at[positions].set(jnp.where(used, self.mask_id, tokens[positions]))
        return Replayed(tokens, segments, positions, used)

    def measure(
        self, model: KgPLM | CausalLM, examples: Any, lookups: RetentionLookups, seeds: Seeds | None
    ) -> Metrics:
        examples, replayed = examples
        metrics = self.objective.measure(model, examples, lookups.objective, seeds)
        if replayed is None:
            return metrics

        def log_probabilities(model: KgPLM | CausalLM) -> Array:
            hidden = model.transformer(replayed.tokens, replayed.segments, None, replayed.positions)
            return jax.nn.log_softmax(model.predict(hidden))

        first = log_probabilities(flatten.update(model, lookups.start))
        divergence = (jnp.exp(first) * (first - log_probabilities(model))).sum(-1)
        return metrics | {"replay_loss": Mean.of(divergence, replayed.used)}
