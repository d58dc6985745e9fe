"""NVIDIA GPUs, described well enough for XLA to compile for them on a machine that has none."""

import importlib.util
from typing import TYPE_CHECKING, Any, NamedTuple

from data_prep.common.errors import UserError

if TYPE_CHECKING:
    from kgplm_jax.training.device import DeviceInfo

_JAX_MEMORY_SHARE = 0.75  # JAX's default for XLA_PYTHON_CLIENT_MEM_FRACTION
_MAX_DEVICES = 4096


class Gpu(NamedTuple):
    name: str
    capability: tuple[int, int]  # CUDA's compute capability
    cores: int  # streaming multiprocessors
    clock_ghz: float
    memory_bytes: int
    bandwidth_gb: int  # per second
    l2_cache_mib: int
    shared_memory_kib: tuple[int, int]  # for one block, and for one core


GPUS = {
    "h100": Gpu("NVIDIA H100 80GB HBM3", (9, 0), 132, 1.98, 84_942_979_072, 3352, 50, (227, 228)),
    "a100": Gpu("NVIDIA A100-SXM4-40GB", (8, 0), 108, 1.41, 42_298_834_944, 1555, 40, (163, 164)),
    "l4": Gpu("NVIDIA L4", (8, 9), 58, 2.04, 23_659_151_360, 300, 48, (99, 100)),
    "t4": Gpu("Tesla T4", (7, 5), 40, 1.59, 15_655_829_504, 320, 4, (64, 64)),
}
# Maps a compute capability to the threads and float32 units of one core.
_CORES = {(9, 0): (2048, 128), (8, 0): (2048, 64), (8, 9): (1536, 128), (7, 5): (1024, 64)}


class Cluster(NamedTuple):
    gpu: Gpu
    devices: int = 1  # on all hosts together
    hosts: int = 1


def find(name: str, devices: int | None = None, hosts: int | None = None) -> Cluster:
    gpu = GPUS.get(name.strip().lower())
    if gpu is None:
        raise UserError(f"--gpu cannot be {name!r}. Use one of: {', '.join(GPUS)}.")
    hosts = 1 if hosts is None else hosts
    devices = hosts if devices is None else devices
    if not 1 <= hosts <= devices <= _MAX_DEVICES or devices % hosts:
        raise UserError(
            f"--devices={devices} cannot be spread over --hosts={hosts}. --devices counts the GPUs "
            f"of all hosts together: give a multiple of --hosts, from 1 to {_MAX_DEVICES}."
        )
    if not any(importlib.util.find_spec(f"jax_cuda{major}_plugin") for major in (12, 13)):
        raise no_compiler()
    return Cluster(gpu, devices, hosts)


def no_compiler(error: Exception | None = None) -> UserError:
    cause = f" ({str(error).splitlines()[0]})" if error else ""
    return UserError(
        f"--gpu needs the CUDA compiler, in JAX's version{cause}. "
        'Install it with pip install ".[cuda]".'
    )


def devices(cluster: Cluster) -> list[Any]:
    """Returns placeholder devices for the CUDA compiler. Nothing can run on them."""
    from jax.experimental import topologies

    # Slices x hosts x GPUs. For XLA, a slice is a group of GPUs with fast links: here, one host.
    topology = f"{cluster.hosts}x1x{cluster.devices // cluster.hosts}"
    config = _target_config(cluster.gpu)
    try:
        found = topologies.get_topology_desc("", "cuda", target_config=config, topology=topology)
    except RuntimeError as error:  # JAX did not load the plugin
        raise no_compiler(error) from None
    return found.devices


def chip(gpu: Gpu) -> "DeviceInfo":
    from kgplm_jax.training.device import DeviceInfo

    usable_bytes = int(gpu.memory_bytes * _JAX_MEMORY_SHARE)
    major, minor = gpu.capability
    return DeviceInfo("gpu", gpu.name, usable_bytes, major + minor / 10)


def _target_config(gpu: Gpu) -> str:
    """Returns XLA's GpuTargetConfigProto as text."""
    major, minor = gpu.capability
    features = "feature_extension: ACCELERATED_FEATURES" if major >= 9 else ""
    threads, fpus = _CORES[gpu.capability]
    block_kib, core_kib = gpu.shared_memory_kib
    return f"""
        platform_name: "CUDA"
        device_description_str: "{gpu.name}"
        dnn_version_info {{ major: 9 minor: 29 }}
        gpu_device_info {{
            name: "{gpu.name}"
            cuda_compute_capability {{ major: {major} minor: {minor} {features} }}
            core_count: {gpu.cores}
            fpus_per_core: {fpus}
            clock_rate_ghz: {gpu.clock_ghz}
            device_memory_size: {gpu.memory_bytes}
            memory_bandwidth: {gpu.bandwidth_gb * 10**9}
            l2_cache_size: {gpu.l2_cache_mib * 2**20}
            shared_memory_per_block: {48 * 1024}
            shared_memory_per_block_optin: {block_kib * 1024}
            shared_memory_per_core: {core_kib * 1024}
            registers_per_block_limit: 65536
            registers_per_core_limit: 65536
            threads_per_warp: 32
            threads_per_block_limit: 1024
            threads_per_core_limit: {threads}
            thread_dim_limit_x: 1024 thread_dim_limit_y: 1024 thread_dim_limit_z: 64
            block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
            driver_version: "13.0.0" runtime_version: "13.0.0"
            compile_time_toolkit_version: "13.0.0"
            dnn_version: "9.29.0" cub_version: "3.1.2"
        }}
    """
