"""Compiles the real training step and evaluation pass from shapes alone."""

from typing import Any, NamedTuple

import jax

from kgplm_jax.config import TrainingSettings
from kgplm_jax.distributed import sharding
from kgplm_jax.inference import batching
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.jobs import job_class
from kgplm_jax.plan import program
from kgplm_jax.training.device import DeviceInfo
from kgplm_jax.training.setup import Devices, Workload


class Plan(NamedTuple):
    summary: str
    steps: int
    filler_rows: int
    flops: float  # per step and device, including padding rows
    state_bytes: int  # per device: weights, optimizer state, lookup tables and batch
    working_bytes: int
    collectives: list[program.Collective]
    moved_bytes: int | None = None  # read from and written to a GPU's memory in one step
    evaluation_bytes: int | None = None  # working memory


def plan(
    config: TrainingSettings,
    data: TrainingSet,
    devices: list[Any],
    chip: DeviceInfo,
    evaluation: bool = False,
) -> Plan:
    config = job_class(config).resolved(config, data)
    mesh = sharding.make_mesh(config.mesh.fsdp, devices)
    work = job_class(config).workload(config, data, Devices(mesh, chip))
    rows, shape = work.setup.shape.rows, work.setup.shape
    compiled = work.trainer.lower(work.model_shapes(), work.row, rows + shape.spare_rows).compile()
    memory: Any = compiled.memory_analysis()
    text, filled = compiled.as_text() or "", work.trainer.filled(rows)
    return Plan(
        work.setup.summary,
        config.train.total_steps(data.examples),
        filled - rows,
        work.row_flops * filled / len(devices),
        memory.argument_size_in_bytes,
        _working_bytes(compiled),
        program.collectives(text),
        program.moved_bytes(text) if chip.platform == "gpu" else None,
        _working_bytes(lower_evaluation(work, chip).compile()) if evaluation else None,
    )


def lower_evaluation(work: Workload, chip: DeviceInfo) -> jax.stages.Lowered:
    """Lowers validation for a pre-training job, or prediction for a fine-tuning job."""
    model, setup = work.model_shapes(), work.setup
    if work.predict is None:
        return work.trainer.lower_validation(model, work.row, setup.shape.rows)
    return batching.lower(work.predict, model, work.row, setup.mesh, chip.platform)


def _working_bytes(compiled: jax.stages.Compiled) -> int:
    memory: Any = compiled.memory_analysis()
    not_reused = memory.output_size_in_bytes - memory.alias_size_in_bytes
    return memory.temp_size_in_bytes + memory.generated_code_size_in_bytes + not_reused
