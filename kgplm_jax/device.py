"""What the settings that default to "auto" come to on the device at hand."""

import math

import jax

from data_prep.errors import UserError
from kgplm_jax.architecture import Architecture
from kgplm_jax.config import Model
from kgplm_jax.models.transformer import Compute

_CPU_ACTIVATION_BYTES = 3e9


def compute(config: Model) -> Compute:
    device = jax.local_devices()[0]
    nvidia = device.platform == "gpu" and "NVIDIA" in device.device_kind
    ampere = nvidia and float(device.compute_capability) >= 8
    if config.attention == "fused" and not ampere:
        raise UserError("model.attention=fused needs an NVIDIA GPU from Ampere on. Set it to auto.")
    dtype: str = config.dtype
    if dtype == "auto":
        dtype = "bfloat16" if ampere or device.platform == "tpu" else "float32"
    return Compute(dtype, ampere and config.attention != "plain", config.remat)


def accumulation(sizes: Architecture, compute: Compute, rows: int, length: int, fsdp: int) -> int:
    """The fewest parts in which a device's `rows` should fit its memory, with two passes each."""
    block = 10 * sizes.width + 2 * sizes.inner_width
    if not compute.fused_attention:
        block += 4 * sizes.heads * length
    kept = sizes.depth * sizes.width + 2 * block if compute.remat else sizes.depth * block
    token_bytes = 2 * kept * jax.numpy.dtype(compute.dtype).itemsize + 2 * sizes.vocabulary
    room = _CPU_ACTIVATION_BYTES
    if limit := (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit"):
        block_weights = 4 * sizes.width**2 + 2 * sizes.width * sizes.inner_width
        weights = sizes.vocabulary * sizes.width + sizes.depth * block_weights
        # Weights and both moments are split; two sets of gradients and a bfloat16 copy may not be.
        room = 0.9 * limit - weights * (12 / fsdp + 10)
    return math.ceil(rows / max(1, room // (token_bytes * length)))
