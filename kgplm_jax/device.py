"""What the settings that default to "auto" come to on a kind of device."""

import math
from typing import Any, NamedTuple

import jax

from data_prep import cache
from data_prep.errors import UserError
from kgplm_jax.architecture import Architecture
from kgplm_jax.config import Model
from kgplm_jax.models.attention import Kernel
from kgplm_jax.models.transformer import Compute

_CPU_ACTIVATION_BYTES = 3e9
_CACHE_BYTES = 2**31

# Dense bfloat16 TFLOP/s of one device, from the makers' data sheets, by a part of its kind's name.
_PEAKS = {
    "H100 80GB HBM3": 989,
    "H200": 989,
    "A100": 312,
    "TPU v4": 275,
    "TPU v5 lite": 197,
    "TPU v5": 459,
    "TPU v6 lite": 918,
}


class Chip(NamedTuple):
    platform: str  # cpu, gpu or tpu
    kind: str
    memory: int | None  # bytes that a program may use; a CPU states none
    ampere: bool = False  # an NVIDIA GPU of that generation or a later one

    @classmethod
    def at_hand(cls) -> "Chip":
        device: Any = jax.local_devices()[0]
        ampere = "NVIDIA" in device.device_kind and float(device.compute_capability) >= 8
        memory = (device.memory_stats() or {}).get("bytes_limit")
        return cls(device.platform, device.device_kind, memory, ampere)

    @property
    def peak_tflops(self) -> float | None:
        return next((peak for name, peak in _PEAKS.items() if name in self.kind), None)


class Load(NamedTuple):
    """What a step computes."""

    rows: int
    length: int
    passes: int  # over each row
    predicted: float  # tokens for each position at which the vocabulary is projected


def cache_compilations() -> None:
    """A run that goes on after a stop then starts in seconds. The user's own choice stands.

    Of several processes only the first writes the cache, so the others would keep it waiting.
    """
    if jax.process_count() == 1 and not jax.config.values["jax_compilation_cache_dir"]:
        folder = cache.folder() / "compiled"
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_compilation_cache_max_size", _CACHE_BYTES)


def compute(config: Model, sizes: Architecture, chip: Chip) -> Compute:
    dtype: str = config.dtype
    if dtype == "auto":
        dtype = "bfloat16" if chip.ampere or chip.platform == "tpu" else "float32"
    return Compute(dtype, _kernel(config, sizes, chip), config.remat)


def _kernel(config: Model, sizes: Architecture, chip: Chip) -> Kernel:
    """The fastest that computes the model as it is. Splash would leave its dropout out."""
    match config.attention:
        case "auto" if chip.platform == "tpu" and not sizes.attention_dropout:
            return "splash"
        case "auto":
            return "fused" if chip.ampere else "plain"
        case "fused" if not chip.ampere:
            raise UserError(
                "model.attention=fused needs an NVIDIA GPU from Ampere on. Set it to auto."
            )
        case "splash" if chip.platform != "tpu":
            raise UserError("model.attention=splash needs a TPU. Set it to auto.")
        case "splash" if sizes.attention_dropout:
            raise UserError(
                "model.attention=splash has no attention dropout, and the model's is "
                f"{sizes.attention_dropout}. To train without, set model.attention_dropout to 0."
            )
    return config.attention


def accumulation(sizes: Architecture, compute: Compute, chip: Chip, load: Load, fsdp: int) -> int:
    """The fewest parts in which one device's `load` should fit its memory."""
    rows, length, passes, predicted = load
    block = 10 * sizes.width + 2 * sizes.inner_width
    if compute.attention == "plain":
        block += 4 * sizes.heads * length
    kept = sizes.depth * sizes.width + 2 * block if compute.remat else sizes.depth * block
    itemsize = jax.numpy.dtype(compute.dtype).itemsize
    token_bytes = passes * kept * itemsize + 13 * predicted * sizes.vocabulary
    room = _CPU_ACTIVATION_BYTES
    if chip.memory:
        weights = sizes.vocabulary * sizes.width + sizes.depth * sizes.block_weights
        # Weights and both moments are split; two sets of gradients and a bfloat16 copy may not be.
        room = 0.9 * chip.memory - weights * (12 / fsdp + 10)
    return math.ceil(rows / max(1, room // (token_bytes * length)))
