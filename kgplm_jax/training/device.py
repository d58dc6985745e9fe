"""Resolves the automatic settings for a device: dtype, attention kernel, gradient accumulation."""

import math
import re
import sys
import timeit
from typing import Any, NamedTuple

import jax
import numpy as np
import psutil

from data_prep.common.errors import UserError
from kgplm_jax.config import ModelConfig
from kgplm_jax.models import cpu
from kgplm_jax.models.architecture import Architecture
from kgplm_jax.models.attention import Kernel
from kgplm_jax.models.kernels import has_triton
from kgplm_jax.models.kernels.tiles import Tiles
from kgplm_jax.models.transformer import Compute

_CPU_ACTIVATION_BYTES = 3e9
_LONG_SECONDS, _USUAL_MFU = 300, 0.3
_CPU_MFU, _CPU_BFLOAT16_GAIN = 0.7, 1.75
_USUAL_TFLOPS = 150  # for a device that `_PEAKS` lacks
_NO_TRITON = f"JAX {jax.__version__} has no Triton backend, which fused attention needs"

# Dense bfloat16 TFLOP/s of one device, from the data sheets. A key is a substring of `device_kind`.
_PEAKS = {
    "H100 80GB HBM3": 989,
    "H200": 989,
    "A100": 312,
    "L4": 121,
    "T4": 8.1,  # in float32, since it has no bfloat16
    "TPU v4": 275,
    "TPU v5 lite": 197,
    "TPU v5": 459,
    "TPU v6 lite": 918,
}


class DeviceInfo(NamedTuple):
    platform: str  # cpu, gpu or tpu
    kind: str
    memory: int | None  # bytes that a program may use; None for a CPU
    capability: float = 0.0  # an NVIDIA GPU's compute capability
    bfloat16_cpu: bool = False  # a CPU with instructions for bfloat16 products

    @classmethod
    def current(cls) -> "DeviceInfo":
        device: Any = jax.local_devices()[0]
        is_nvidia = any(name in device.device_kind for name in ("NVIDIA", "Tesla", "Quadro"))
        capability = float(device.compute_capability) if is_nvidia else 0.0
        memory = (device.memory_stats() or {}).get("bytes_limit")
        bfloat16_cpu = device.platform == "cpu" and cpu.has_bfloat16()
        return cls(device.platform, device.device_kind, memory, capability, bfloat16_cpu)

    @property
    def ampere(self) -> bool:
        """Whether this is an NVIDIA GPU of the Ampere generation or later."""
        return self.capability >= 8

    @property
    def peak_tflops(self) -> float | None:
        peaks = (peak for name, peak in _PEAKS.items() if re.search(rf"{name}(?!\d)", self.kind))
        return next(peaks, None)


class BatchShape(NamedTuple):
    """The size of the computation in one training step."""

    rows: int
    length: int
    passes: int  # forward passes over each row
    predicted: float  # tokens projected onto the vocabulary, per position of a row
    num_choices: int = 1  # sequences side by side in each row
    spare_rows: int = 0  # added to `rows` for a rare batch whose examples pack badly
    chained: bool = False  # a pass reads tokens that the previous pass sampled


def is_long(sizes: Architecture, chip: DeviceInfo, shape: BatchShape, steps: float) -> bool:
    """Says whether `steps` on one device take so long that a slower compilation pays."""
    rows, length, passes, predicted, choices, *_ = shape
    flops = steps * rows * length * passes * choices * sizes.pass_flops(length, predicted / choices)
    return chip.platform != "cpu" and flops / usual_speed(chip, "bfloat16") > _LONG_SECONDS


def usual_speed(chip: DeviceInfo, dtype: str) -> float:
    """Returns the FLOPs a second that a step can expect. On a CPU it times a matrix product."""
    if chip.platform != "cpu":
        return (chip.peak_tflops or _USUAL_TFLOPS) * 1e12 * _USUAL_MFU
    matrix = np.ones((1024, 1024), np.float32)
    seconds = min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=3))
    gain = _CPU_BFLOAT16_GAIN if dtype == "bfloat16" and chip.bfloat16_cpu else 1
    return 2 * 1024**3 / seconds * _CPU_MFU * gain


def compute(
    config: ModelConfig, sizes: Architecture, chip: DeviceInfo, is_long: bool = True
) -> Compute:
    dtype: str = config.dtype
    if dtype in ("auto", "fastest"):
        on_cpu = dtype == "fastest" and chip.bfloat16_cpu
        dtype = "bfloat16" if chip.ampere or chip.platform == "tpu" or on_cpu else "float32"
    kernel = _kernel(config, sizes, chip)
    return Compute(dtype, kernel, config.remat, fused_rows=is_long and kernel == "fused")


def _kernel(config: ModelConfig, sizes: Architecture, chip: DeviceInfo) -> Kernel:
    """Returns the fastest kernel that keeps the model unchanged. Splash lacks attention dropout."""
    match config.attention:
        case "auto" if chip.platform == "tpu" and not sizes.attention_dropout:
            return "splash"
        case "auto":
            return "fused" if chip.ampere and has_triton() else "plain"
        case "fused" if not chip.ampere:
            raise UserError(
                "model.attention=fused needs an NVIDIA GPU from Ampere on. Set it to auto."
            )
        case "fused" if not has_triton():
            raise UserError(f"{_NO_TRITON}. Set model.attention to auto, or install jax<0.12.2.")
        case "splash" if chip.platform != "tpu":
            raise UserError("model.attention=splash needs a TPU. Set it to auto.")
        case "splash" if sizes.attention_dropout:
            raise UserError(
                "model.attention=splash has no attention dropout, and the model's is "
                f"{sizes.attention_dropout}. To train without, set model.attention_dropout to 0."
            )
    return config.attention


def advice(config: ModelConfig, compute: Compute, chip: DeviceInfo) -> list[str]:
    """Returns hints for the start-up message, if the run could be faster."""
    found = []
    if chip.bfloat16_cpu and config.dtype == "auto":
        found.append("On this CPU, a new run would be faster with --config.model.dtype=bfloat16")
    if chip.platform == "cpu" and compute.dtype == "bfloat16" and not chip.bfloat16_cpu:
        found.append("No bfloat16 instructions were found on this CPU, so float32 should be faster")
    if chip.ampere and config.attention == "auto" and compute.attention == "plain":
        found.append(f"{_NO_TRITON}, so the run uses the slower plain attention")
    return found


def peak_bytes() -> int:
    """Returns the most memory that this process has used, on its accelerator if it has one."""
    if peak := (jax.local_devices()[0].memory_stats() or {}).get("peak_bytes_in_use"):
        return peak
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def accumulation(
    sizes: Architecture, compute: Compute, chip: DeviceInfo, shape: BatchShape, fsdp: int
) -> int:
    """Estimates the fewest micro-batches with which one device's rows fit in its memory."""
    rows, length, passes, predicted, num_choices, spare_rows, chained = shape
    # On GPUs before Hopper, XLA finishes a chained pass and its gradient before it starts the next.
    held = num_choices * (min(passes, 1.25) if chained and 0 < chip.capability < 9 else passes)
    # Per token: the activations kept for the backward pass, and the temporary ones.
    itemsize = jax.numpy.dtype(compute.dtype).itemsize
    keys = [Tiles(length, sizes.window_of(block)).keys for block in range(sizes.depth)]
    scores = [sizes.heads * each if compute.attention == "plain" else 0 for each in keys]
    residual = sizes.width * (4 / itemsize if sizes.pre_norm else 1)  # in float32 with pre-norm
    block = 7 * sizes.width + 2 * residual + sizes.mlp_in_width + sizes.inner_width
    if compute.remat:
        kept = sizes.depth * residual + block + max(scores)
    else:
        kept = sizes.depth * block + sum(scores)
    widest = sizes.mlp_in_width + predicted * sizes.vocabulary
    temporary = 12 * num_choices * max(scores) + 3 * itemsize * widest
    token_bytes = held * kept * itemsize + temporary
    room = _CPU_ACTIVATION_BYTES
    if chip.memory:
        # Weights and Adam's moments are sharded. Two gradient sets and a bfloat16 copy may not be.
        room = 0.95 * chip.memory - sizes.weights * (12 / fsdp + 8 + 2 * (itemsize == 2))
    return math.ceil((rows + spare_rows) / max(1, room // (token_bytes * length)))
