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
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.models.architecture import Architecture
from kgplm_jax.models.heads import shapes_of
from kgplm_jax.models.kernels import checking
from kgplm_jax.models.transformer import Compute
from kgplm_jax.training import batches, device, loop, optimizer
from kgplm_jax.training.packing import Packer
from kgplm_jax.training.step import Step, Task, TrainState
from kgplm_jax.training.trainer import Trainer
from kgplm_jax.workdir.folder import Results, Workdir


class Devices(NamedTuple):
    mesh: Mesh
    chip: device.DeviceInfo
    are_present: bool = False  # else they are only compiled for

    @classmethod
    def current(cls, config: TrainingSettings) -> "Devices":
        if jax.process_count() != config.mesh.processes:
            raise UserError(
                f"mesh.processes is {config.mesh.processes}, but {jax.process_count()} were "
                "started. Set it to their number."
            )
        compilation.cache_programs()
        return cls(sharding.make_mesh(config.mesh.fsdp), device.DeviceInfo.current(), True)

    def is_long(
        self, config: TrainingSettings, sizes: Architecture, examples: int, shape: device.BatchShape
    ) -> bool:
        """Says whether to compile for the fastest step, and not for a quick start."""
        if config.train.compile_for != "auto":
            return config.train.compile_for == "speed"
        steps = config.train.total_steps(examples)
        return device.is_long(sizes, self.chip, shape, steps / self.mesh.size)

    def packer(self, config: TrainingSettings, data: TrainingSet, length: int) -> Packer:
        """In a short run on an accelerator, padding costs less than a second compilation."""
        batch_size = config.train.batch_size
        tight = Packer.fitted(data.lengths, batch_size, length)
        shape = device.BatchShape(tight.usual_rows, length, passes=1, predicted=0)
        is_long = self.is_long(config, data.source.sizes, data.examples, shape)
        if self.chip.platform == "cpu" or is_long:
            return tight
        return Packer.fitted(data.lengths, batch_size, length, one_shape=True)


class Setup(NamedTuple):
    """The precision, attention kernel and number of micro-batches chosen for a run."""

    config: TrainingSettings
    sizes: Architecture
    compute: Compute
    shape: device.BatchShape
    mesh: Mesh
    chip: device.DeviceInfo
    microbatches: int
    steps: int
    is_long: bool  # the step is compiled for speed, and not for a quick start
    summary: str

    @classmethod
    def of(
        cls,
        config: TrainingSettings,
        data: TrainingSet,
        shape: device.BatchShape,
        devices: Devices,
    ) -> "Setup":
        mesh, chip, source, examples = devices.mesh, devices.chip, data.source, data.examples
        steps = config.train.total_steps(examples)
        rates = {key: getattr(config.model, key) for key in ("dropout", "attention_dropout")}
        given = {key: rate for key, rate in rates.items() if rate is not None}
        if "dropout" in given and source.sizes.qa_dropout:
            given["qa_dropout"] = given["dropout"]
        sizes = dataclasses.replace(source.sizes, **given)
        if shape.rows >= config.train.batch_size:  # every example can have a row of its own
            shape = shape._replace(spare_rows=0)
        rows, spare_rows = (math.ceil(each / mesh.size) for each in (shape.rows, shape.spare_rows))
        per_device = shape._replace(rows=rows, spare_rows=spare_rows)
        is_long = devices.is_long(config, sizes, examples, shape)
        compute = device.compute(config.model, sizes, chip, is_long)
        # Processes must choose alike, so with several of them `check_kernels` stops the run.
        if compute.fused_rows and devices.are_present and not hosts.is_distributed():
            compute = checking.with_working_rows(compute, sizes)
        needed = device.accumulation(sizes, compute, chip, per_device, config.mesh.fsdp)
        microbatches = min(config.train.accumulation or needed, rows)
        summary = (
            f"{source.name} on {mesh.size} × {chip.kind}: {compute.dtype}, {compute.attention} "
            f"attention with dropout {sizes.attention_dropout}, {shape.rows} rows of "
            f"{shape.length} in {microbatches} micro-batch{'es' * (microbatches > 1)}"
        )
        summary = ". ".join([summary, *device.advice(config.model, compute, chip)])
        return cls(config, sizes, compute, shape, mesh, chip, microbatches, steps, is_long, summary)

    def check_kernels(self) -> None:
        """Tests the fused kernels that the run relies on, on the device."""
        if self.compute.attention == "fused":
            with hosts.together():
                checking.require_working(self.compute, self.sizes)


@dataclasses.dataclass(frozen=True)
class Workload:
    """A job's training step, described without its weights or its data."""

    setup: Setup
    task: Task
    model_class: Callable[[Architecture, Compute, nnx.Rngs], Any]
    row: Any  # a sample row; only its shapes are used
    lookups: Any = ()
    pack: batches.Pack | None = None
    predict: Callable[[Any, Any], Any] | None = None  # for evaluation; None: the task's loss
    flops: float | None = None  # per token of a step; None: one forward and backward pass
    trainable: str | None = None  # see `Step`
    wrap_optimizer: Callable[[Any], Any] = lambda adamw: adamw

    @functools.cached_property
    def trainer(self) -> Trainer:
        setup, config = self.setup, self.setup.config.train
        adamw = self.wrap_optimizer(optimizer.adamw(config))
        step = Step(self.task, adamw, setup.mesh, setup.microbatches, self.trainable)
        schedule = optimizer.Schedule.of(config, setup.steps)
        return Trainer(step, self.lookups, schedule, setup.is_long)

    def model_shapes(self) -> Any:
        return shapes_of(self.model_class, self.setup.sizes, self.setup.compute)

    @property
    def row_flops(self) -> float:
        """The FLOPs that each row adds to a step."""
        _, length, _, predicted, choices, *_ = self.setup.shape
        usual = choices * self.setup.sizes.pass_flops(length, predicted / choices)
        return (self.flops or usual) * length

    def announce(self) -> None:
        """Prints how the run is set up, and how long its steps should take."""
        setup = self.setup
        flops = setup.steps * setup.shape.rows * self.row_flops / setup.mesh.size
        progress.note(setup.summary)
        speed = device.usual_speed(setup.chip, setup.compute.dtype)
        progress.expect(f"The {setup.steps:,} steps", flops / speed)

    def compile_ahead(self, workdir: Workdir) -> None:
        """Starts to compile the step, unless the run has finished before."""
        if workdir.read(workdir.results) is None:
            self.trainer.compile_ahead(self.model_shapes(), self.row, self.setup.shape.rows)

    def start(self, load_model: Callable[[], Any]) -> TrainState:
        """Returns the initial state. It loads the model itself, so the host's copy is freed."""
        with hosts.together():
            model = load_model()
        self.setup.check_kernels()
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
        self.compile_ahead(workdir)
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


def export_as_best(
    model: Any, source: Pretrained, workdir: Workdir, about: dict[str, Any], files: Any = None
) -> None:
    """Exports the best step so far, with its `files`. `about` goes to best.json."""
    export(model, source, workdir)
    # best.json is written last, so that a run that stops before it exports again when resumed.
    workdir.save({**(files or {}), workdir.best.name: about})
