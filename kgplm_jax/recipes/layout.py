"""How a run's settings come out on the devices: precision, kernel and parts."""

import dataclasses
import math
import sys
from typing import Any, NamedTuple

import jax
from jax.sharding import Mesh

from data_prep.errors import UserError
from kgplm_jax import device, hosts, optimizer, sharding
from kgplm_jax.architecture import Architecture
from kgplm_jax.config import Training
from kgplm_jax.models import kernel_check
from kgplm_jax.models.transformer import Compute
from kgplm_jax.pretrained import Pretrained
from kgplm_jax.step import State, Stepper, Task


class Devices(NamedTuple):
    mesh: Mesh
    chip: device.Chip

    @classmethod
    def at_hand(cls, config: Training) -> "Devices":
        if jax.process_count() != config.mesh.processes:
            raise UserError(
                f"mesh.processes is {config.mesh.processes}, but {jax.process_count()} were "
                "started. Set it to their number."
            )
        device.cache_compilations()
        return cls(sharding.make_mesh(config.mesh.fsdp), device.Chip.at_hand())


class Layout(NamedTuple):
    """It holds no weights."""

    config: Training
    sizes: Architecture
    compute: Compute
    load: device.Load
    mesh: Mesh
    parts: int
    summary: str

    @classmethod
    def of(
        cls, config: Training, source: Pretrained, load: device.Load, devices: Devices
    ) -> "Layout":
        mesh, chip = devices
        rates = {key: getattr(config.model, key) for key in ("dropout", "attention_dropout")}
        given = {key: rate for key, rate in rates.items() if rate is not None}
        sizes = dataclasses.replace(source.sizes, **given)
        compute = device.compute(config.model, sizes, chip)
        if load.rows >= config.train.batch_size:  # every example can have a row of its own
            load = load._replace(spare_rows=0)
        rows, spare_rows = (math.ceil(each / mesh.size) for each in (load.rows, load.spare_rows))
        own = load._replace(rows=rows, spare_rows=spare_rows)
        fitting = device.accumulation(sizes, compute, chip, own, config.mesh.fsdp)
        parts = min(config.train.accumulation or fitting, own.rows)
        summary = (
            f"{source.name} on {mesh.size} × {chip.kind}: {compute.dtype}, {compute.attention} "
            f"attention with dropout {sizes.attention_dropout}, {load.rows} rows of "
            f"{load.length} in {parts} part{'s' * (parts > 1)}"
        )
        summary = ". ".join([summary, *device.advice(config.model, compute, chip)])
        return cls(config, sizes, compute, load, mesh, parts, summary)

    def stepper(self, task: Task, examples: int, lookups: Any = ()) -> Stepper:
        """For a run over so many rows or examples."""
        adamw = optimizer.adamw(self.config.train, self.config.train.total_steps(examples))
        return Stepper(task, lookups, adamw, self.mesh, self.parts)

    def start(self, stepper: Stepper, model: Any) -> State:
        """Says how the run is computed, and puts the model on the devices."""
        if hosts.leads():
            print(self.summary, file=sys.stderr)
        if self.compute.attention == "fused":
            with hosts.together():
                kernel_check.require_fused_to_match_plain(self.sizes, self.compute.dtype)
        return stepper.start(model, self.config.seed)
