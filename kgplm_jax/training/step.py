"""The training and validation steps, as pure functions, for any task."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import optax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from jaxtyping import Array, Int, PRNGKeyArray, UInt32

from kgplm_jax.distributed import sharding
from kgplm_jax.models import flatten
from kgplm_jax.training.metrics import Metrics, add
from kgplm_jax.training.optimizer import Schedule


class Task(Protocol):
    """A training objective. Batches and examples are trees of arrays whose first axis is the row.

    A batch that does not divide over the devices is padded with rows of zeros. These must not
    count in any loss or metric. A task is hashable, and equal tasks share a compiled step.
    """

    @property
    def loss_weights(self) -> dict[str, float]:
        """The weight of each metric in the loss that is minimized."""

    def prepare(self, rows: Any, keys: PRNGKeyArray, lookups: Any) -> tuple[Any, dict[str, Array]]:
        """Returns a whole batch's examples, and counts: each loss's denominator, and `tokens`."""

    def measure(self, model: Any, examples: Any, lookups: Any, seeds: Array | None) -> Metrics:
        """Returns a micro-batch's losses and scores. `seeds` drive dropout; None turns it off."""


class TrainState(NamedTuple):
    model: Any
    optimizer: optax.OptState
    step: Int[Array, ""]  # updates made so far
    seed: UInt32[Array, ""]


class StepOutput(NamedTuple):
    metrics: Metrics
    tokens: Int[Array, ""]
    gradient_norm: Array
    learning_rate: Array


@dataclass(frozen=True)
class Step:
    """All that a step's program depends on, beside the shapes of its arguments."""

    task: Task
    optimizer: optax.GradientTransformation  # for a rate of 1; it may read `lookups`
    mesh: Mesh
    microbatches: int = 1
    # A regular expression for the names of the weights to train; None: all. Other weights get no
    # gradient and no optimizer state.
    trainable: str | None = None

    @property
    def platform(self) -> str:
        return self.mesh.devices.flat[0].platform

    def first_state(self, model: Any, seed: UInt32[Array, ""]) -> TrainState:
        optimizer = self.optimizer.init(self._trained(model))
        return self._sharded(TrainState(model, optimizer, jnp.int32(0), seed))

    def _sharded(self, state: TrainState) -> TrainState:
        return jax.lax.with_sharding_constraint(state, sharding.of_weights(state, self.mesh))

    def _trained(self, model: Any) -> Any:
        return model if self.trainable is None else flatten.matching(model, self.trainable)

    def train(
        self, state: TrainState, batch: Any, lookups: Any, schedule: Schedule
    ) -> tuple[TrainState, StepOutput]:
        key = jax.random.fold_in(jax.random.key(state.seed), state.step)
        task_keys, dropout_keys = (_row_keys(half, batch) for half in jax.random.split(key))
        examples, counts = self.task.prepare(batch, task_keys, lookups)

        def loss(trained: Any, examples: Any, seeds: Array) -> tuple[Array, Metrics]:
            """Returns a micro-batch's contribution to the batch's loss (Eq. 4 for KgPLM)."""
            metrics = self.task.measure(
                flatten.update(state.model, trained), examples, lookups, seeds
            )
            shares = [
                weight * metrics[name][0] / jnp.maximum(counts[name], 1)
                for name, weight in self.task.loss_weights.items()
            ]
            return jnp.stack(shares).sum(), metrics

        trained = self._trained(state.model)
        gradients, metrics = self._sum_over_microbatches(
            functools.partial(jax.grad(loss, has_aux=True), trained),
            examples,
            jax.vmap(jax.random.bits)(dropout_keys),
        )
        updates, optimizer = optax.with_extra_args_support(self.optimizer).update(
            gradients, state.optimizer, trained, lookups=lookups
        )
        rate = schedule.rate(state.step)
        model = flatten.update(state.model, optax.tree.add_scale(trained, rate, updates))
        output = StepOutput(metrics, counts["tokens"], optax.tree.norm(gradients), rate)
        return (
            self._sharded(TrainState(model, optimizer, state.step + 1, state.seed)),
            jax.lax.with_sharding_constraint(output, NamedSharding(self.mesh, P())),
        )

    def validate(self, model: Any, batch: Any, lookups: Any, number: Array) -> Metrics:
        examples, _ = self.task.prepare(batch, _row_keys(jax.random.key(number), batch), lookups)
        return self._sum_over_microbatches(
            lambda microbatch: self.task.measure(model, microbatch, lookups, None), examples
        )

    def _sum_over_microbatches(self, function: Any, *rows: Any) -> Any:
        if self.microbatches == 1:
            return function(*sharding.by_row(rows))

        def split(array: Array) -> Array:
            # Row i goes to micro-batch i % microbatches, so every row stays on its device.
            return array.reshape(-1, self.microbatches, *array.shape[1:]).swapaxes(0, 1)

        def accumulate(total: Any, microbatch: Any) -> tuple[Any, None]:
            return add(total, function(*sharding.by_row(microbatch))), None

        microbatches = jax.tree.map(split, rows)
        shapes = jax.eval_shape(function, *jax.tree.map(lambda array: array[0], microbatches))
        return jax.lax.scan(accumulate, optax.tree.zeros_like(shapes), microbatches)[0]


def _row_keys(key: PRNGKeyArray, batch: Any) -> PRNGKeyArray:
    """Returns a random key for each row. It depends on the row's index, not on the padding."""
    rows = jnp.arange(len(jax.tree.leaves(batch)[0]))
    return sharding.by_row(jax.vmap(jax.random.fold_in, (None, 0))(key, rows))
