"""Compiles a step for the devices, puts its arguments there, and runs it."""

import functools
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P
from jaxtyping import Array

from kgplm_jax.distributed import compilation, hosts, sharding
from kgplm_jax.training.metrics import Metrics
from kgplm_jax.training.optimizer import Schedule
from kgplm_jax.training.step import Step, StepOutput, TrainState

_KEPT_PROGRAMS = 8


class Trainer:
    def __init__(self, step: Step, lookups: Any, schedule: Schedule, is_long: bool = False) -> None:
        """`lookups` are the task's arrays, which every step reads. `is_long` is for `options`."""
        self.step, self.task, self.mesh = step, step.task, step.mesh
        self._copied = NamedSharding(step.mesh, P())
        self._by_row = NamedSharding(step.mesh, sharding.ROWS)
        self._lookups, self._schedule, self._is_long = lookups, schedule, is_long
        self._programs: dict[Any, jax.stages.Compiled] = {}  # by the batch's shapes

    @functools.cached_property
    def lookups(self) -> Any:
        return sharding.spread(self._lookups, self._copied)

    @functools.cached_property
    def schedule(self) -> Schedule:
        return sharding.spread(self._schedule, self._copied)

    def start(self, model: Any, seed: int) -> TrainState:
        """Returns the initial state. No device ever holds more than its own shard."""
        placed = sharding.spread(model, sharding.of_weights(model, self.mesh))
        with jax.set_mesh(self.mesh):
            return _first_state(self.step, placed, np.uint32(seed))

    def filled(self, batch_size: int) -> int:
        """Returns the batch size, padded so that each micro-batch divides over the devices."""
        return batch_size + -batch_size % (self.mesh.size * self.step.microbatches)

    def share(self, batch_size: int) -> list[int]:
        """Returns the row indices of the padded batch that this process's devices hold."""
        places = range(self.filled(batch_size))
        held = self._by_row.addressable_devices_indices_map((len(places),)).values()
        return sorted(place for index in held if index for place in places[index[0]])

    def place(self, share: Any) -> Any:
        """Puts this process's rows of a batch on its devices, and pads them if necessary."""

        def put(array: np.ndarray) -> Array:
            filler = -len(array) % (len(self.mesh.local_devices) * self.step.microbatches)
            rows = np.concatenate([array, np.zeros((filler, *array.shape[1:]), array.dtype)])
            return jax.make_array_from_process_local_data(self._by_row, rows)

        return jax.tree.map(put, share)

    def compile_ahead(self, model: Any, row: Any, batch_size: int) -> None:
        """Starts to compile the step in the background. Only the shapes are used.

        Processes compile in step with each other, so in a distributed run this does nothing.
        """
        if not hosts.is_distributed():
            self._compile(model, self._batch_shapes(row, batch_size))

    def train(self, state: TrainState, batch: Any) -> tuple[TrainState, StepOutput]:
        """Makes one update from a batch that `place` returned. Reuses the old state's memory."""
        arguments = state, batch, self.lookups, self.schedule
        key = tuple(each.shape for each in jax.tree.leaves(batch))
        if key not in self._programs:
            self._programs[key] = self._compile(state.model, batch).result()
        with jax.transfer_guard("disallow"):
            return self._programs[key](*arguments)

    def validate(self, model: Any, batch: Any, number: int) -> Metrics:
        """Returns metrics without dropout. The corruption depends only on the batch's `number`."""
        with jax.set_mesh(self.mesh):
            return _validate(self.step, model, batch, self.lookups, np.int32(number))

    def lower(self, model: Any, row: Any, batch_size: int) -> jax.stages.Lowered:
        """Lowers the training step from shapes alone, so the devices need not be available."""
        return _lowered(
            self.step, self._is_long, self._shapes(model, self._batch_shapes(row, batch_size))
        )

    def lower_validation(self, model: Any, row: Any, batch_size: int) -> jax.stages.Lowered:
        options = compilation.options(self.step.platform)
        weights, batch, lookups, _ = self._shapes(model, self._batch_shapes(row, batch_size))
        with jax.sharding.use_abstract_mesh(self.mesh.abstract_mesh):
            number = sharding.shapes(np.int32(0), self._copied)
            program = jax.jit(self.step.validate, compiler_options=options)
            return program.lower(weights, batch, lookups, number)

    def _batch_shapes(self, row: Any, batch_size: int) -> Any:
        return sharding.shapes(row, self._by_row, self.filled(batch_size))

    def _shapes(self, model: Any, batch: Any) -> tuple[Any, ...]:
        return (
            sharding.shapes(model, sharding.of_weights(model, self.mesh)),
            sharding.shapes(batch, self._by_row),
            *sharding.shapes((self._lookups, self._schedule), self._copied),
        )

    def _compile(self, model: Any, batch: Any) -> Future[jax.stages.Compiled]:
        leaves, tree = jax.tree.flatten(self._shapes(model, batch))
        precision = jax.config.values["jax_default_matmul_precision"]
        return _compiling(self.step, self._is_long, precision, tree, *leaves)


_first_state = compilation.jit(Step.first_state, static_argnums=0)
_validate = compilation.jit(Step.validate, static_argnums=0)


@functools.lru_cache(_KEPT_PROGRAMS)  # the runs of a sweep share their step
def _compiling(
    step: Step, is_long: bool, precision: str | None, tree: Any, *leaves: jax.ShapeDtypeStruct
) -> Future[jax.stages.Compiled]:
    def compile() -> jax.stages.Compiled:
        try:
            with jax.default_matmul_precision(precision):  # each thread has its own
                return _lowered(step, is_long, jax.tree.unflatten(tree, leaves)).compile()
        except Exception:
            _compiling.cache_clear()  # a failure may not repeat
            raise

    pool = ThreadPoolExecutor(1)
    program = pool.submit(compile)
    pool.shutdown(wait=False)
    return program


def _lowered(step: Step, is_long: bool, shapes: tuple[Any, ...]) -> jax.stages.Lowered:
    model, *others = shapes
    options = compilation.options(step.platform, is_long)
    with jax.sharding.use_abstract_mesh(step.mesh.abstract_mesh):
        state = jax.eval_shape(step.first_state, model, np.uint32(0))
        state = sharding.shapes(state, sharding.of_weights(state, step.mesh))
        return jax.jit(step.train, donate_argnums=0, compiler_options=options).lower(state, *others)
