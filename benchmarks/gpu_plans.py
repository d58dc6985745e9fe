"""Compiles for GPUs that need not be there. Nothing runs: figures are of the programs.

memory   holds the default of train.accumulation against the compiler's memory
presets  compiles each preset that trains, and its evaluation pass
decoder  plans `adapt` for a model with the sizes of Qwen2.5-7B, sharded over eight H100s

Needs the CUDA compiler. A compilation takes one to four minutes of one core.
"""

import argparse
import math
import os
import tempfile

os.environ["JAX_PLATFORMS"] = "cpu"

from kgplm_jax import presets
from kgplm_jax.check import made_up
from kgplm_jax.config import TrainingSettings
from kgplm_jax.distributed import sharding
from kgplm_jax.jobs import job_class
from kgplm_jax.plan import compiling, gpus
from kgplm_jax.plan.__main__ import main as plan_command
from kgplm_jax.training.device import DeviceInfo
from kgplm_jax.training.setup import Devices

TOKENS = 1e9
QWEN_7B = {
    "vocab_size": 152064,
    "hidden_size": 3584,
    "intermediate_size": 18944,
    "num_attention_heads": 28,
    "num_key_value_heads": 4,
}


def target(name: str) -> tuple[list, DeviceInfo]:
    cluster = gpus.find(name)
    return gpus.devices(cluster), gpus.chip(cluster.gpu)


def memory(model: str, gpu: str) -> bool:
    """The default must fit, and the next micro-batch count below half of it must not."""
    devices, chip = target(gpu)
    default = presets.load("kgplm_pipeline", {"model.name": model})
    data = job_class(default).training_set(default, TOKENS)
    microbatches = (
        job_class(default)
        .workload(default, data, Devices(sharding.make_mesh(1, devices), chip))
        .setup.microbatches
    )

    def fits(microbatches: int) -> bool:
        config = presets.load(
            "kgplm_pipeline", {"model.name": model, "train.accumulation": microbatches}
        )
        plan = compiling.plan(config, data, devices, chip)
        needed = plan.state_bytes + plan.working_bytes
        print(
            f"{model}, {gpu}, accumulation {microbatches}: {needed / 1e9:.1f} GB of "
            f"{chip.memory / 1e9:.1f}, {plan.moved_bytes / 1e9:.0f} GB moved",
            flush=True,
        )
        return needed <= chip.memory

    too_few = math.ceil(microbatches / 2) - 1
    return fits(microbatches) and not (too_few and fits(too_few))


def preset(name: str, gpu: str, depth: int | None) -> bool:
    devices, chip = target(gpu)
    config = presets.load(name)
    data = job_class(config).training_set(config, TOKENS)
    data.source.config.num_hidden_layers = depth or data.source.sizes.depth
    plan = compiling.plan(config, data, devices, chip, evaluation=True)
    sizes = [plan.state_bytes + each for each in (plan.working_bytes, plan.evaluation_bytes)]
    to_train, to_evaluate = (f"{size / 1e9:.1f} GB" for size in sizes)
    print(f"{name}: {plan.summary}: {to_train} to train, {to_evaluate} to evaluate", flush=True)
    return max(sizes) <= chip.memory


def decoder(depth: int | None, settings: list[str]) -> None:
    from transformers import Qwen2Config

    with tempfile.TemporaryDirectory() as folder:
        Qwen2Config(**QWEN_7B, num_hidden_layers=depth or 28).save_pretrained(folder)
        made_up.tokenizer(1000).save_pretrained(folder)
        keys = f"model.name={folder}", "mesh.fsdp=8", "data.length=2048", *settings
        own = ["--config=adapt", "--gpu=h100", "--devices=8", f"--tokens={TOKENS}"]
        plan_command([*own, *(f"--config.{each}" for each in keys)])


def main() -> None:
    training = [
        name for name in presets.shipped() if isinstance(presets.load(name), TrainingSettings)
    ]
    parser = argparse.ArgumentParser(
        "python -m benchmarks.gpu_plans",
        None,
        __doc__,
        formatter_class=argparse.RawTextHelpFormatter,
    )
    parser.add_argument("check", choices=["memory", "presets", "decoder"])
    parser.add_argument("--gpus", nargs="+", choices=gpus.GPUS, default=list(gpus.GPUS))
    parser.add_argument("--models", nargs="+", default=["roberta-base", "roberta-large"])
    parser.add_argument("--presets", nargs="+", choices=training, default=training)
    parser.add_argument("--depth", type=int, help="blocks; default: the model's own")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="for decoder")
    flags = parser.parse_args()
    if flags.check == "decoder":
        decoder(flags.depth, flags.set)
        return
    names = flags.models if flags.check == "memory" else flags.presets
    failed = [
        f"{name} on {gpu}"
        for name in names
        for gpu in flags.gpus
        if not (memory(name, gpu) if flags.check == "memory" else preset(name, gpu, flags.depth))
    ]
    if failed:
        raise SystemExit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
