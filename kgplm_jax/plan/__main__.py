"""Compiles a run's training step, and prints its memory, its collectives and its time.

Takes a preset and settings as kgplm_jax.main does. No weights are loaded, and nothing is trained.
"""

import argparse
import importlib.util
import os
import re
from typing import TYPE_CHECKING

from data_prep.common.errors import UserError, exit_on_mistake
from data_prep.common.plain_text import printable
from kgplm_jax import presets
from kgplm_jax.config import TrainingSettings
from kgplm_jax.jobs import job_class
from kgplm_jax.plan import gpus, slices

if TYPE_CHECKING:
    from kgplm_jax.inputs import TrainingSet
    from kgplm_jax.plan.compiling import Plan
    from kgplm_jax.training.device import DeviceInfo

_CURE = "Raise train.accumulation or mesh.fsdp, or set model.remat to true."


def main(argv: list[str] | None = None, prog: str = "python -m kgplm_jax.plan") -> None:
    parser = argparse.ArgumentParser(prog, None, __doc__, allow_abbrev=False)
    parser.add_argument("--config", required=True, help="a training preset")
    parser.add_argument("--slice", help="a TPU slice, such as v5e-16; default: the local devices")
    parser.add_argument("--gpu", help=f"a GPU model, one of: {', '.join(gpus.GPUS)}")
    parser.add_argument("--devices", type=int, help="total number of GPUs; default: one per host")
    parser.add_argument("--hosts", type=int, help="number of machines with GPUs; default: 1")
    parser.add_argument("--tokens", type=float, help="tokens in the data, if data.path is not set")
    parser.add_argument("--mfu", type=float, default=40, help="assumed MFU in %%; default: 40")
    parser.add_argument("--evaluation", action="store_true", help="also compile the evaluation")
    flags, rest = parser.parse_known_args(argv)
    with exit_on_mistake():
        config = presets.load(flags.config, presets.read_flags(rest))
        if not isinstance(config, TrainingSettings):
            raise UserError(f"{flags.config} cannot be planned. Give a preset that trains.")
        if not 1 <= flags.mfu <= 100:
            raise UserError(f"--mfu cannot be {flags.mfu:g}. Give a percentage from 1 to 100.")
        sized = flags.tokens is not None and 1 <= flags.tokens < 1e18
        if bool(config.data.path) == sized:
            raise UserError("Give either --config.data.path=DATA or its size, as --tokens=3e9.")
        target = _target(flags)
        data = job_class(config).training_set(config, flags.tokens if sized else None)
        _plan(config, data, target, flags)


def _target(flags: argparse.Namespace) -> slices.Slice | gpus.Cluster | None:
    """Returns the devices to compile for, or None for the local devices."""
    if flags.gpu is not None and flags.slice:
        raise UserError("Give either --gpu or --slice.")
    if flags.gpu is not None:
        return gpus.find(flags.gpu, flags.devices, flags.hosts)
    if flags.devices is not None or flags.hosts is not None:
        raise UserError("--devices and --hosts count GPUs. Add --gpu=h100, or leave them out.")
    tpu = slices.find(flags.slice) if flags.slice else None
    if tpu and not importlib.util.find_spec("libtpu"):
        raise UserError('--slice needs the TPU compiler. Install it with pip install ".[tpu]".')
    return tpu


def _plan(
    config: TrainingSettings,
    data: "TrainingSet",
    target: slices.Slice | gpus.Cluster | None,
    flags: argparse.Namespace,
) -> None:
    if target:  # stops JAX from looking for an accelerator, locally or in a cloud
        os.environ |= {"JAX_PLATFORMS": "cpu", "TPU_SKIP_MDS_QUERY": "1"}
    import jax

    from kgplm_jax.plan.compiling import plan
    from kgplm_jax.training.device import DeviceInfo

    if isinstance(target, gpus.Cluster):
        devices, chip = gpus.devices(target), gpus.chip(target.gpu)
    elif target:
        devices = slices.devices(target)
        chip = DeviceInfo("tpu", devices[0].device_kind, target.chip_bytes)
    else:
        devices, chip = jax.devices(), DeviceInfo.current()
    try:
        print(describe(plan(config, data, devices, chip, flags.evaluation), chip, flags.mfu))
    except jax.errors.JaxRuntimeError as error:
        if isinstance(target, gpus.Cluster) and re.search("ptxas|libdevice", str(error)):
            raise gpus.no_compiler(error) from None
        # The TPU compiler refuses a program that is too large.
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        used = re.search(r"Used \S+ of \S+", str(error))
        print(f"Memory       does not fit. {f'{used[0]}. ' if used else ''}{_CURE}")


def describe(plan: "Plan", chip: "DeviceInfo", mfu: float) -> str:
    working = max(plan.working_bytes, plan.evaluation_bytes or 0)
    needed = plan.state_bytes + working
    memory = (
        f"{needed / 1e9:.2f} GB a device "
        f"({plan.state_bytes / 1e9:.2f} of state and input, {working / 1e9:.2f} to work)"
    )
    if chip.memory:
        verdict = "fits." if needed <= chip.memory else f"does not fit. {_CURE}"
        memory += f" of {chip.memory / 1e9:.0f}: {verdict}"
    lines = [printable(plan.summary), f"Memory       {memory}"]
    if plan.evaluation_bytes is not None:
        lines.append(f"Evaluation   {plan.evaluation_bytes / 1e9:.2f} GB to work")
    if plan.moved_bytes:
        lines.append(f"Traffic      {plan.moved_bytes / 1e9:,.1f} GB read and written a step")
    if filler := plan.filler_rows:
        lines.append(f"Filler       {filler} rows a step, which cost as much as real ones")
    for kind in sorted({each.kind for each in plan.collectives}):
        own = [each for each in plan.collectives if each.kind == kind]
        largest = max(own, key=lambda each: each.bytes)
        lines.append(
            f"Collectives  {kind}: {len(own)} arrays, {sum(each.bytes for each in own) / 1e6:,.1f} "
            f"MB, the largest {list(largest.shape)}"
        )
    time = f"{plan.steps:,} steps of {plan.flops / 1e12:.3g} TFLOP a device"
    if chip.peak_tflops:
        hours = plan.steps * plan.flops / (chip.peak_tflops * 1e12 * mfu / 100) / 3600
        time += f": {hours:.1f} hours, if they run at {mfu:g}% of {chip.peak_tflops} TFLOP/s"
    return "\n".join([*lines, f"Time         {time}"])


if __name__ == "__main__":
    main()
