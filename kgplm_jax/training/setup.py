"""Builds the training step for a job's settings and devices, and runs it."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
from flax import nnx
from jax.sharding import Mesh

from data_prep.common import progress
from data_prep.common.errors import UserError
from kgplm_jax.config import TrainingSettings
from kgplm_jax.distributed import compilation, hosts, sharding
from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.models import kernel_check
from kgplm_jax.models.architecture import Architecture
from kgplm_jax.models.heads import shapes_of
from kgplm_jax.models.transformer import Compute
from kgplm_jax.training import batches, device, loop, optimizer
from kgplm_jax.training.step import Task, Trainer, TrainState
from kgplm_jax.workdir.folder import Results, Workdir


class Devices(NamedTuple):
    mesh: Mesh
    chip: device.DeviceInfo

    @classmethod
    def current(cls, config: TrainingSettings) -> "Devices":
        if jax.process_count() != config.mesh.processes:
            raise UserError(
                f"mesh.processes is {config.mesh.processes}, but {jax.process_count()} were "
                "started. Set it to their number."
            )
        compilation.cache_programs()
        return cls(sharding.make_mesh(config.mesh.fsdp), device.DeviceInfo.current())


class Setup(NamedTuple):
    """The precision, attention kernel and number of micro-batches chosen for a run."""

    config: TrainingSettings
    sizes: Architecture
    compute: Compute
    shape: device.BatchShape
    mesh: Mesh
    microbatches: int
    summary: str

    @classmethod
    def of(
        cls,
        config: TrainingSettings,
        source: Pretrained,
        shape: device.BatchShape,
        devices: Devices,
    ) -> "Setup":
        mesh, chip = devices
        rates = {key: getattr(config.model, key) for key in ("dropout", "attention_dropout")}
        given = {key: rate for key, rate in rates.items() if rate is not None}
        if "dropout" in given and source.sizes.qa_dropout:
            given["qa_dropout"] = given["dropout"]
        sizes = dataclasses.replace(source.sizes, **given)
        compute = device.compute(config.model, sizes, chip)
        if shape.rows >= config.train.batch_size:  # every example can have a row of its own
            shape = shape._replace(spare_rows=0)
        rows, spare_rows = (math.ceil(each / mesh.size) for each in (shape.rows, shape.spare_rows))
        per_device = shape._replace(rows=rows, spare_rows=spare_rows)
        needed = device.accumulation(sizes, compute, chip, per_device, config.mesh.fsdp)
        microbatches = min(config.train.accumulation or needed, rows)
        summary = (
            f"{source.name} on {mesh.size} × {chip.kind}: {compute.dtype}, {compute.attention} "
            f"attention with dropout {sizes.attention_dropout}, {shape.rows} rows of "
            f"{shape.length} in {microbatches} micro-batch{'es' * (microbatches > 1)}"
        )
        summary = ". ".join([summary, *device.advice(config.model, compute, chip)])
        return cls(config, sizes, compute, shape, mesh, microbatches, summary)

    def announce(self) -> None:
        """Prints the summary. If the run relies on the fused kernel, tests it on the device."""
        progress.note(self.summary)
        if self.compute.attention == "fused":
            with hosts.together():
                kernel_check.require_to_match_plain("fused", self.sizes, self.compute.dtype)


@dataclasses.dataclass(frozen=True)
class Workload:
    """A job's training step, described without its weights or its data."""

    setup: Setup
    task: Task
    examples: int  # in one epoch
    model_class: Callable[[Architecture, Compute, nnx.Rngs], Any]
    row: Any  # a sample row; only its shapes are used
    lookups: Any = ()
    pack: batches.Pack | None = None
    predict: Callable[[Any, Any], Any] | None = None  # for evaluation; None: the task's loss
    flops: float | None = None  # per token of a step; None: one forward and backward pass
    trainable: str | None = None  # see `Trainer`
    wrap_optimizer: Callable[[Any], Any] = lambda adamw: adamw

    @functools.cached_property
    def trainer(self) -> Trainer:
        setup, config = self.setup, self.setup.config.train
        steps = config.total_steps(self.examples)
        return Trainer(
            self.task,
            self.lookups,
            self.wrap_optimizer(optimizer.adamw(config, steps)),
            setup.mesh,
            setup.microbatches,
            optimizer.schedule(config, steps),
            self.trainable,
        )

    def model_shapes(self) -> Any:
        return shapes_of(self.model_class, self.setup.sizes, self.setup.compute)

    def start(self, load_model: Callable[[], Any]) -> TrainState:
        """Returns the initial state. It loads the model itself, so the host's copy is freed."""
        with hosts.together():
            model = load_model()
        self.setup.announce()
        return self.trainer.start(model, self.setup.config.seed)

    def train(
        self,
        load_model: Callable[[], Any],
        rows: batches.Dataset | batches.RandomRows,
        evaluations: Sequence[loop.Evaluation],
        workdir: Workdir,
        measure_start: bool = False,
    ) -> tuple[Any, Results]:
        """Trains to the last step. Returns the model and its last scores."""
        state, trainer, config = self.start(load_model), self.trainer, self.setup.config.train
        if measure_start:
            loop.measure_start(evaluations, state.model, workdir)
        state, results = loop.train(trainer, state, rows, evaluations, config, workdir, self.pack)
        return state.model, results


def export(model: Any, source: Pretrained, workdir: Workdir, discriminator: bool = False) -> None:
    """Writes the run's export. Every process must call this."""
    whole = hosts.gather(model)
    write = functools.partial(weights.export, whole, source, discriminator=discriminator)
    workdir.save({workdir.export.name: write})
