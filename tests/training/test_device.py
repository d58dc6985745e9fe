"""What "auto" comes to on devices that are not at hand."""

import dataclasses
import subprocess
import sys
from types import SimpleNamespace
from typing import NamedTuple

import jax
import numpy as np
import pytest

from data_prep.common.errors import UserError
from kgplm_jax import presets
from kgplm_jax.config import ModelConfig
from kgplm_jax.distributed import sharding
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inputs import TrainingSet
from kgplm_jax.models import cpu
from kgplm_jax.models.architecture import Architecture
from kgplm_jax.models.kernels import flash
from kgplm_jax.plan import gpus
from kgplm_jax.training import device
from kgplm_jax.training.device import DeviceInfo
from kgplm_jax.training.setup import Devices, Setup

CPU, T4 = DeviceInfo("cpu", "cpu", None), DeviceInfo("gpu", "Tesla T4", 12 * 10**9, capability=7.5)
H100 = DeviceInfo("gpu", "NVIDIA H100 80GB HBM3", 60 * 10**9, capability=9.0)
TPU = DeviceInfo("tpu", "TPU v5 lite", 16 * 10**9)


@pytest.mark.parametrize(
    ("chip", "dropout", "dtype", "attention"),
    [
        (CPU, 0.0, "float32", "plain"),
        (T4, 0.1, "float32", "plain"),
        (H100, 0.1, "bfloat16", "fused"),
        (TPU, 0.1, "bfloat16", "plain"),
        (TPU, 0.0, "bfloat16", "splash"),
    ],
)
def test_auto_never_drops_the_dropout(chip, dropout, dtype, attention):
    compute = device.compute(ModelConfig(), Architecture(attention_dropout=dropout), chip)
    assert (compute.dtype, compute.attention) == (dtype, attention)


def test_splash_is_refused_until_the_user_gives_up_attention_dropout():
    with pytest.raises(UserError, match=r"set model\.attention_dropout to 0"):
        device.compute(ModelConfig(attention="splash"), Architecture(), TPU)


@pytest.mark.parametrize(
    ("flags", "dtype", "advice"),
    [
        ("avx2 avx512_bf16", "auto", "faster with --config.model.dtype=bfloat16"),
        ("avx512f amx_bf16", "auto", "faster with --config.model.dtype=bfloat16"),
        ("avx512_bf16", "float32", None),
        ("avx512_bf16", "bfloat16", None),
        ("avx2 avx512f", "auto", None),
        ("avx2 avx512f", "bfloat16", "float32 should be faster"),
    ],
)
def test_a_cpu_keeps_its_precision_and_says_which_is_faster(
    flags, dtype, advice, tmp_path, monkeypatch
):
    (tmp_path / "cpuinfo").write_text(f"processor\t: 0\nflags\t\t: fpu {flags}\n")
    monkeypatch.setattr(cpu, "_CPU_INFO", tmp_path / "cpuinfo")
    monkeypatch.setattr(cpu, "has_bfloat16", cpu.has_bfloat16.__wrapped__)
    chip, model = DeviceInfo.current(), ModelConfig(dtype=dtype)
    compute = device.compute(model, Architecture(), chip)
    assert compute.dtype == dtype.replace("auto", "float32")
    assert [advice in each for each in device.advice(model, compute, chip)] == [True] * bool(advice)


def test_without_triton_auto_takes_plain_attention_and_says_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax.experimental.pallas.triton", None)
    compute = device.compute(ModelConfig(), Architecture(), H100)
    assert (compute.dtype, compute.attention) == ("bfloat16", "plain")
    assert "no Triton backend" in device.advice(ModelConfig(), compute, H100)[0]
    with pytest.raises(UserError, match=r"no Triton backend.+Set model\.attention to auto"):
        device.compute(ModelConfig(attention="fused"), Architecture(), H100)


def layout_on(chip, load, **settings):
    source = SimpleNamespace(name="model", sizes=Architecture())
    devices = Devices(sharding.make_mesh(1, jax.devices()[:1]), chip)
    return Setup.of(
        presets.load("squad2", settings), TrainingSet(source, 1000, None), load, devices
    )


def test_a_run_says_its_advice_and_stops_at_a_faulty_kernel(monkeypatch):
    load = device.BatchShape(32, 384, 1, 0)
    monkeypatch.setattr(flash, "_drop", lambda weights, *_: weights)
    line = layout_on(CPU._replace(bfloat16_cpu=True), load).summary
    assert "float32, plain attention" in line and "model.dtype=bfloat16" in line
    with pytest.raises(UserError, match="Fused attention is wrong"):
        layout_on(H100, load).check_kernels()


def test_only_a_long_run_compiles_for_speed():
    def is_long(chip, **settings):
        setup = layout_on(chip, device.BatchShape(84, 512, 2, 0.15), **settings)
        assert setup.compute.fused_rows == (setup.is_long and chip.ampere)
        return setup.is_long

    assert not is_long(H100, **{"train.steps": 300})  # under a minute
    assert is_long(T4, **{"train.steps": 300})
    assert is_long(H100, **{"train.steps": 10_000})
    assert is_long(H100, **{"train.steps": 1, "train.compile_for": "speed"})
    assert not is_long(H100, **{"train.steps": 10_000, "train.compile_for": "start"})


def test_a_short_run_on_an_accelerator_packs_every_batch_into_one_shape():
    class Text(NamedTuple):
        segments: np.ndarray

    random, config = np.random.default_rng(0), presets.load("squad2")
    lengths = np.append(random.lognormal(3.5, 0.5, 4000).astype(int).clip(3, 500), [500] * 20)
    data = TrainingSet(SimpleNamespace(sizes=Architecture()), len(lengths), lengths)
    drawn = [[Text(np.ones(n, int)) for n in random.choice(lengths, 32)] for _ in range(500)]

    def shapes(chip):
        packer = Devices(sharding.make_mesh(1), chip).packer(config, data, 512)
        pack = packer.with_shorter_rows(lengths, 32)
        return {pack(batch).segments.shape for batch in drawn}

    assert len(shapes(H100)) == 1 < len(shapes(CPU))


def test_memory_is_left_for_a_batch_that_packs_badly():
    load = device.BatchShape(24, 384, 1, 0)
    assert layout_on(T4, load).microbatches == 1
    assert layout_on(T4, load._replace(spare_rows=8)).microbatches == 2
    # No batch of 24 examples needs more than 24 rows.
    assert layout_on(T4, load._replace(spare_rows=8), **{"train.batch_size": 24}).microbatches == 1


def test_no_kernel_is_imported_until_it_is_chosen():
    program = "import sys, kgplm_jax.pretraining.training; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "kgplm_jax.models.attention" in imported
    assert not [name for name in imported if name.startswith("jax.experimental.pallas")]


def test_a_batch_is_split_only_as_far_as_memory_needs():
    sizes = Architecture()

    def microbatches(chip, rows, **changes):
        compute = dataclasses.replace(device.compute(ModelConfig(), sizes, chip), **changes)
        return device.accumulation(
            sizes, compute, chip, device.BatchShape(rows, 512, 2, 0.15), fsdp=1
        )

    assert microbatches(H100, 84) == microbatches(TPU, 8) == 1
    assert microbatches(T4, 84) > microbatches(TPU, 84) > microbatches(TPU, 84, remat=True)


@pytest.mark.parametrize(
    ("model", "gpu", "fewest", "most"),
    [
        ("base", "h100", 1, 1),
        ("base", "a100", 1, 1),
        ("base", "l4", 2, 2),
        ("base", "t4", 5, 8),
        ("large", "h100", 2, 2),
        ("large", "a100", 3, 4),
        ("large", "l4", 6, 6),
        ("large", "t4", 28, 42),
    ],
)
def test_the_estimate_stays_where_the_compiler_found_it_right(model, gpu, fewest, most):
    """The bounds are from `python -m benchmarks.gpu_plans memory`."""
    large = {"width": 1024, "depth": 24, "heads": 16, "inner_width": 4096}
    sizes, chip = Architecture(**large if model == "large" else {}), gpus.chip(gpus.GPUS[gpu])
    compute, load = device.compute(ModelConfig(), sizes, chip), device.BatchShape(84, 512, 2, 0.15)
    microbatches = device.accumulation(sizes, compute, chip, load._replace(chained=True), fsdp=1)
    assert fewest <= microbatches <= most
    if gpu == "t4":  # two towers are in memory together
        assert device.accumulation(sizes, compute, chip, load, fsdp=1) > microbatches


def test_the_estimate_counts_modernberts_local_blocks_by_their_window():
    sizes = Pretrained.find("answerdotai/ModernBERT-base").sizes
    chip, shape = gpus.chip(gpus.GPUS["h100"]), device.BatchShape(84, 8192, 2, 0.15, chained=True)
    fused = device.compute(ModelConfig(), sizes, chip)
    assert device.accumulation(sizes, fused, chip, shape, 1) == 14  # 51.8 GB, by kgplm_jax.plan

    plain, shape = dataclasses.replace(fused, attention="plain"), shape._replace(length=2048)
    all_global = dataclasses.replace(sizes, local_blocks=())
    assert device.accumulation(sizes, plain, chip, shape, 1) < device.accumulation(
        all_global, plain, chip, shape, 1
    )
    assert all_global.pass_flops(2048) - sizes.pass_flops(2048) == 14 * 12 * 768 * (2048 - 129)


def test_gpus_on_several_hosts_make_a_mesh_whose_weights_stay_within_a_host(monkeypatch):
    gpus = [
        SimpleNamespace(id=n, platform="gpu", device_kind="NVIDIA H100", slice_index=n // 4)
        for n in range(8)
    ]
    monkeypatch.setattr(sharding, "Mesh", lambda grid, *_, **__: grid)
    hosts = [[gpu.slice_index for gpu in row] for row in sharding.make_mesh(4, gpus)]
    assert hosts == [[0] * 4, [1] * 4]
