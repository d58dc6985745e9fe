"""Compiles a run's training step, and prints its memory, its collectives and its time.

Takes a preset and settings as kgplm_jax.main does. No weights are loaded, and nothing is trained.
"""

import argparse
import importlib.util
import os
import re
from typing import TYPE_CHECKING

from data_prep.corpus import Corpus
from data_prep.errors import UserError, exit_on_mistake
from kgplm_jax import presets
from kgplm_jax.config import Pretrain
from kgplm_jax.jobs.corpora import check_fit
from kgplm_jax.plan import slices
from kgplm_jax.pretrained import Pretrained

if TYPE_CHECKING:
    from kgplm_jax.device import Chip
    from kgplm_jax.plan.compiling import Plan

_CURE = "Raise train.accumulation or mesh.fsdp, or set model.remat to true."


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m kgplm_jax.plan", None, __doc__, allow_abbrev=False)
    parser.add_argument("--config", required=True, help="KgPLM or one of its baselines")
    parser.add_argument("--slice", help="such as v5e-16; default: this machine's devices")
    parser.add_argument("--tokens", type=float, help="the corpus's size, if data.path is not set")
    parser.add_argument("--mfu", type=float, default=40, help="assumed, in percent; default: 40")
    flags, rest = parser.parse_known_args(argv)
    with exit_on_mistake():
        config = presets.load(flags.config, presets.read_flags(rest))
        if not isinstance(config, Pretrain):
            raise UserError(
                f"{flags.config} cannot be planned. Give KgPLM or one of its baselines."
            )
        if not 1 <= flags.mfu <= 100:
            raise UserError(f"--mfu cannot be {flags.mfu:g}. Give a percentage from 1 to 100.")
        sized = flags.tokens is not None and 1 <= flags.tokens < 1e18
        if bool(config.data.path) == sized:
            raise UserError("Give either --config.data.path=CORPUS or its size, as --tokens=3e9.")
        tpu = slices.find(flags.slice) if flags.slice else None
        if tpu and not importlib.util.find_spec("libtpu"):
            raise UserError('--slice needs the TPU compiler. Install it with pip install ".[tpu]".')
        source = Pretrained.find(config.model.name)
        data = Corpus(config.data.path) if config.data.path else flags.tokens
        if isinstance(data, Corpus):
            check_fit(source, data)
        _plan(config, source, data, tpu, flags.mfu)


def _plan(
    config: Pretrain, source: Pretrained, data: Corpus | float, tpu: slices.Slice | None, mfu: float
) -> None:
    if tpu:  # no TPU is looked for, here or in a cloud
        os.environ |= {"JAX_PLATFORMS": "cpu", "TPU_SKIP_MDS_QUERY": "1"}
    import jax

    from kgplm_jax.device import Chip
    from kgplm_jax.plan.compiling import plan

    devices = slices.devices(tpu) if tpu else jax.devices()
    chip = Chip("tpu", devices[0].device_kind, tpu.chip_bytes) if tpu else Chip.at_hand()
    try:
        print(describe(plan(config, source, data, devices, chip), chip, mfu))
    except jax.errors.JaxRuntimeError as error:
        # The TPU compiler refuses a program that is too large.
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        used = re.search(r"Used \S+ of \S+", str(error))
        print(f"Memory       does not fit. {f'{used[0]}. ' if used else ''}{_CURE}")


def describe(plan: "Plan", chip: "Chip", mfu: float) -> str:
    needed = plan.state_bytes + plan.working_bytes
    memory = (
        f"{needed / 1e9:.2f} GB a device "
        f"({plan.state_bytes / 1e9:.2f} of state and input, {plan.working_bytes / 1e9:.2f} to work)"
    )
    if chip.memory:
        verdict = "fits." if needed <= chip.memory else f"does not fit. {_CURE}"
        memory += f" of {chip.memory / 1e9:.0f}: {verdict}"
    lines = [plan.summary, f"Memory       {memory}"]
    if plan.filler_rows:
        lines.append(
            f"Filler       {plan.filler_rows} rows a step, which cost as much as real ones"
        )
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
