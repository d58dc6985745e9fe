"""The real training step and evaluation pass, compiled from shapes alone."""

from typing import Any, NamedTuple

import jax

from kgplm_jax import sharding
from kgplm_jax.config import Training
from kgplm_jax.device import Chip
from kgplm_jax.evaluation import passes
from kgplm_jax.plan import program, workloads
from kgplm_jax.plan.inputs import Inputs
from kgplm_jax.recipes.layout import Devices


class Plan(NamedTuple):
    summary: str
    steps: int
    filler_rows: int
    flops: float  # of a step, for each device, filler included
    state_bytes: int  # on each device: weights, optimizer, table and batch
    working_bytes: int
    collectives: list[program.Collective]
    moved_bytes: int | None = None  # to and from a GPU's memory in a step
    evaluation_bytes: int | None = None  # working memory


def plan(
    config: Training, inputs: Inputs, devices: list[Any], chip: Chip, evaluation: bool = False
) -> Plan:
    mesh = sharding.make_mesh(config.mesh.fsdp, devices)
    work = workloads.of(config, inputs, Devices(mesh, chip))
    rows, length, *_ = work.layout.load
    largest_batch = rows + work.layout.load.spare_rows
    compiled = work.stepper.lower(work.model, work.row, largest_batch).compile()
    memory: Any = compiled.memory_analysis()
    text, filled = compiled.as_text() or "", work.stepper.filled(rows)
    return Plan(
        work.layout.summary,
        config.train.total_steps(inputs.examples),
        filled - rows,
        work.flops * length * filled / len(devices),
        memory.argument_size_in_bytes,
        _working_bytes(compiled),
        program.collectives(text),
        program.moved_bytes(text) if chip.platform == "gpu" else None,
        _working_bytes(lower_evaluation(work, chip).compile()) if evaluation else None,
    )


def lower_evaluation(work: workloads.Workload, chip: Chip) -> jax.stages.Lowered:
    """Validation for a pre-training job, and prediction for a fine-tuning one."""
    if work.predict is None:
        return work.stepper.lower_validation(work.model, work.row, work.layout.load.rows)
    return passes.lower(work.predict, work.model, work.row, work.layout.mesh, chip.platform)


def _working_bytes(compiled: jax.stages.Compiled) -> int:
    memory: Any = compiled.memory_analysis()
    not_reused = memory.output_size_in_bytes - memory.alias_size_in_bytes
    return memory.temp_size_in_bytes + memory.generated_code_size_in_bytes + not_reused
