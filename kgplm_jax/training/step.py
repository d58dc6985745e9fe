"""The compiled training and validation steps, for any task."""

import functools
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from jaxtyping import Array, Int, PRNGKeyArray, UInt32

from kgplm_jax.distributed import sharding
from kgplm_jax.models import flatten
from kgplm_jax.training.metrics import Metrics, add

_GPU_OPTIONS = {
    # cuBLAS fuses the bias into the matmul. XLA's own matmul kernels add it in a second pass.
    "xla_gpu_enable_triton_gemm": False,
    # Merging the matmuls of two forward passes that share a weight would copy their activations.
    "xla_gpu_dot_merger_threshold_mb": 0,
    # By default, FSDP's gradients are combined into one collective, which starts only at the end.
    "xla_gpu_reduce_scatter_combine_threshold_bytes": 2**22,
}


class Task(Protocol):
    """A training objective. Batches and examples are trees of arrays whose first axis is the row.

    A batch that does not divide over the devices is padded with rows of zeros. These must not
    count in any loss or metric.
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


class Trainer:
    """Runs each step as one `jax.jit` over the mesh, accumulating gradients over micro-batches."""

    def __init__(
        self,
        task: Task,
        lookups: Any,
        optimizer: optax.GradientTransformation,
        mesh: Mesh,
        microbatches: int,
        schedule: optax.Schedule = optax.constant_schedule(0.0),  # noqa: B008
        trainable: str | None = None,
    ) -> None:
        """`trainable` is a regular expression for the names of the weights to train; None: all.

        Other weights get no gradient and no optimizer state. The optimizer may read `lookups`.
        """
        self.task, self.optimizer = task, optax.with_extra_args_support(optimizer)
        self.trainable = trainable
        self.mesh, self.microbatches = mesh, microbatches
        self.schedule = schedule  # only for the log: the optimizer has its own copy
        self._copied, self._by_row = NamedSharding(mesh, P()), NamedSharding(mesh, sharding.ROWS)
        self._lookups = lookups
        options = _GPU_OPTIONS if mesh.devices.flat[0].platform in sharding.GPU_PLATFORMS else None
        self.compiled_train = jax.jit(self._train, donate_argnums=0, compiler_options=options)
        self._compiled_validate = jax.jit(self._validate, compiler_options=options)

    @functools.cached_property
    def lookups(self) -> Any:
        return sharding.spread(self._lookups, self._copied)

    def start(self, model: Any, seed: int) -> TrainState:
        """Returns the initial state. No device ever holds more than its own shard."""
        first_state = functools.partial(self._first_state, seed=seed)
        layout = sharding.of_weights(jax.eval_shape(first_state, model), self.mesh)
        return jax.jit(first_state, out_shardings=layout)(sharding.spread(model, layout.model))

    def filled(self, batch_size: int) -> int:
        """Returns the batch size, padded so that each micro-batch divides over the devices."""
        return batch_size + -batch_size % (self.mesh.size * self.microbatches)

    def share(self, batch_size: int) -> list[int]:
        """Returns the row indices of the padded batch that this process's devices hold."""
        places = range(self.filled(batch_size))
        held = self._by_row.addressable_devices_indices_map((len(places),)).values()
        return sorted(place for index in held if index for place in places[index[0]])

    def place(self, share: Any) -> Any:
        """Puts this process's rows of a batch on its devices, and pads them if necessary."""

        def put(array: np.ndarray) -> Array:
            filler = -len(array) % (len(self.mesh.local_devices) * self.microbatches)
            rows = np.concatenate([array, np.zeros((filler, *array.shape[1:]), array.dtype)])
            return jax.make_array_from_process_local_data(self._by_row, rows)

        return jax.tree.map(put, share)

    def lower(self, model: Any, row: Any, batch_size: int) -> jax.stages.Lowered:
        """Lowers the training step from shapes alone, so the devices need not be available."""
        state = jax.eval_shape(self._first_state, model, 0)
        return self._lower(self.compiled_train, state, row, batch_size)

    def lower_validation(self, model: Any, row: Any, batch_size: int) -> jax.stages.Lowered:
        return self._lower(self._compiled_validate, model, row, batch_size, np.int32(0))

    def _lower(self, step: Any, weights: Any, row: Any, batch_size: int, *more: Any) -> Any:
        with jax.sharding.use_abstract_mesh(self.mesh.abstract_mesh):
            return step.lower(
                sharding.shapes(weights, sharding.of_weights(weights, self.mesh)),
                sharding.shapes(row, self._by_row, self.filled(batch_size)),
                *sharding.shapes((self._lookups, *more), self._copied),
            )

    def train(self, state: TrainState, batch: Any) -> tuple[TrainState, StepOutput]:
        """Makes one update from a batch that `place` returned. Reuses the old state's memory."""
        lookups = self.lookups
        with jax.set_mesh(self.mesh), jax.transfer_guard("disallow"):
            return self.compiled_train(state, batch, lookups)

    def validate(self, model: Any, batch: Any, number: int) -> Metrics:
        """Returns metrics without dropout. The corruption depends only on the batch's `number`."""
        with jax.set_mesh(self.mesh):
            return self._compiled_validate(model, batch, self.lookups, np.int32(number))

    def _first_state(self, model: Any, seed: int) -> TrainState:
        optimizer = self.optimizer.init(self._trained(model))
        return TrainState(model, optimizer, jnp.int32(0), jnp.uint32(seed))

    def _trained(self, model: Any) -> Any:
        return model if self.trainable is None else flatten.matching(model, self.trainable)

    def _train(self, state: TrainState, batch: Any, lookups: Any) -> tuple[TrainState, StepOutput]:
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
        updates, optimizer = self.optimizer.update(
            gradients, state.optimizer, trained, lookups=lookups
        )
        model = flatten.update(state.model, optax.apply_updates(trained, updates))
        new = TrainState(model, optimizer, state.step + 1, state.seed)
        rate = jnp.asarray(self.schedule(state.step))
        output = StepOutput(metrics, counts["tokens"], optax.tree.norm(gradients), rate)
        return (
            jax.lax.with_sharding_constraint(new, sharding.of_weights(new, self.mesh)),
            jax.lax.with_sharding_constraint(output, self._copied),
        )

    def _validate(self, model: Any, batch: Any, lookups: Any, number: Array) -> Metrics:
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
