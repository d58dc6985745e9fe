"""The real training step, compiled from shapes alone."""

import math
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import nnx

from data_prep import replacements
from data_prep.corpus import Corpus, Row
from kgplm_jax import sharding
from kgplm_jax.config import Pretrain
from kgplm_jax.device import Chip
from kgplm_jax.models.heads import KgPLM
from kgplm_jax.plan import program
from kgplm_jax.pretrained import Pretrained
from kgplm_jax.recipes.kgplm import Setup
from kgplm_jax.recipes.layout import Devices


class Plan(NamedTuple):
    summary: str
    steps: int
    filler_rows: int
    flops: float  # of a step, for each device, filler included
    state_bytes: int  # on each device: weights, optimizer, table and batch
    working_bytes: int
    collectives: list[program.Collective]


def plan(
    config: Pretrain, source: Pretrained, data: Corpus | float, devices: list[Any], chip: Chip
) -> Plan:
    """`data` is a corpus, or else its tokens: in the longest rows, with the largest table."""
    if isinstance(data, Corpus):
        length, rows, table = data.length, data.manifest.rows["train"], data.table()
    else:
        length = source.sizes.max_length
        rows, table = math.ceil(data / length), _largest_table()
    mesh = sharding.make_mesh(config.mesh.fsdp, devices)
    setup = Setup.of(config, source, rows, length, Devices(mesh, chip))
    sizes, compute = setup.layout.sizes, setup.layout.compute
    stepper, batch_size = setup.stepper(table), config.train.batch_size
    model = nnx.eval_shape(lambda: setup.with_heads(KgPLM(sizes, compute, nnx.Rngs(0))))
    row = Row(*np.zeros((len(Row._fields), length), np.int32))
    compiled = stepper.lower(model, row, batch_size).compile()
    memory: Any = compiled.memory_analysis()
    not_reused = memory.output_size_in_bytes - memory.alias_size_in_bytes
    filled = stepper.filled(batch_size)
    return Plan(
        setup.layout.summary,
        config.train.total_steps(rows),
        filled - batch_size,
        setup.task.flops(sizes, length) * length * filled / len(devices),
        memory.argument_size_in_bytes,
        memory.temp_size_in_bytes + memory.generated_code_size_in_bytes + not_reused,
        program.collectives(compiled.as_text() or ""),
    )


def _largest_table() -> replacements.Table:
    fields = len(replacements.Table._fields)
    array: Any = jax.ShapeDtypeStruct((replacements.MAX_BYTES // 4 // fields,), np.int32)
    return replacements.Table(*[array] * fields)
