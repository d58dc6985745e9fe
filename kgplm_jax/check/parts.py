"""The parts of the check. Each returns its measurements with a `summary`, or raises an error.

Each runs in a process of its own: `python -m kgplm_jax.check.parts NAME SCRATCH_FOLDER`.
"""

import contextlib
import dataclasses
import functools
import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import threading
import time
import timeit
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import safetensors.numpy

from data_prep.common.errors import UserError, exit_on_mistake
from data_prep.common.files import write_json
from kgplm_jax import main, presets, process
from kgplm_jax.check import made_up
from kgplm_jax.config import ModelConfig
from kgplm_jax.distributed import compilation
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import log_probabilities
from kgplm_jax.inference.generation import Generator
from kgplm_jax.inference.masked_texts import Place
from kgplm_jax.inference.prompts import Decoding
from kgplm_jax.models import matmul
from kgplm_jax.models.architecture import Architecture
from kgplm_jax.models.kernels import checking, has_triton
from kgplm_jax.pretraining.kgplm import KgPLMTask
from kgplm_jax.pretraining.settings import ObjectiveConfig
from kgplm_jax.training import device

Measured = dict[str, Any]

_SMALL = {"hidden_size": 128, "num_attention_heads": 2, "intermediate_size": 256}
_SMALL_VOCABULARY, _SMALL_STEPS = 1000, 6
_PRECISION_TOLERANCE = 0.03  # rounding gives under 0.01
_CACHE_TOLERANCE = 1e-3
_RESUMING_TOLERANCE = 0.01  # of the whole update: a GPU may add in another order each time


def devices(scratch: Path) -> Measured:
    chip = device.DeviceInfo.current()
    if (
        chip.platform == "cpu"
        and shutil.which("nvidia-smi")
        and not jax.config.values["jax_platforms"]
    ):
        raise UserError("This machine has NVIDIA's driver, but JAX found only the CPU.")
    memory = f", {chip.memory / 1e9:.0f} GB usable each" if chip.memory else ""
    summary = f"{jax.device_count()} × {chip.kind}{memory}"
    return {"summary": summary, "count": jax.device_count(), **chip._asdict()}


def kernels(scratch: Path) -> Measured:
    """Compares the kernels that the device can run with `plain`. A CPU interprets both."""
    chip = device.DeviceInfo.current()
    runs = {"fused": chip.ampere, "splash": chip.platform == "tpu"}
    names: list[Any] = [name for name in runs if runs[name] or chip.platform == "cpu"]
    if not has_triton() and "fused" in names:
        names.remove("fused")
    errors: dict[str, float] = {}
    for name in names:
        dropout = 0.1 if name == "fused" else 0.0
        full = Architecture(attention_dropout=dropout)
        local = Architecture(attention_dropout=dropout, local_blocks=(0,), window=64, depth=1)
        causal = Architecture(attention_dropout=dropout, causal=True, group=3)
        errors[name] = max(
            checking.attention_error(name, sizes, "bfloat16") for sizes in (full, local, causal)
        )
    if "fused" in names:
        modern = Architecture(pre_norm=True, gated_mlp=True, biases=False, rotary_base=1e4)
        kinds = Architecture(), dataclasses.replace(modern, group=3)
        errors["fused layers"] = max(checking.rows_error(sizes, "bfloat16") for sizes in kinds)
    found = ", ".join(f"{name} by {error:.2%}" for name, error in errors.items())
    summary = f"differ from plain: {found}" + " (interpreted)" * (chip.platform == "cpu")
    return {"summary": summary if errors else "only plain runs here", "errors": errors}


def precision(scratch: Path) -> Measured:
    logs = [_log(_train_small(scratch, dtype, dtype)) for dtype in ("bfloat16", "float32")]
    gap = max(
        abs(narrow[key] / wide[key] - 1)
        for narrow, wide in zip(*logs, strict=True)
        for key in ("generator_loss", "discriminator_loss", "gradient_norm")
    )
    summary = f"bfloat16's losses and gradient norms differ from float32's by up to {gap:.2%}"
    if not gap <= _PRECISION_TOLERANCE:
        raise UserError(f"{summary}.")
    return {"summary": summary, "gap": gap}


def resuming(scratch: Path) -> Measured:
    threading.Thread(target=_stop_the_loop, daemon=True).start()
    with contextlib.suppress(SystemExit):
        _train_small(scratch, "stopped")
    if (scratch / "stopped" / "export").exists():
        raise UserError("SIGTERM did not stop the run.")
    resumed, straight = (
        _weights(_train_small(scratch, name) / "export") for name in ("stopped", "straight")
    )
    update = straight - _weights(scratch / "small" / "model")
    gap = float(np.linalg.norm(resumed - straight) / np.linalg.norm(update))
    if not gap <= _RESUMING_TOLERANCE:
        raise UserError(f"A resumed run differs from an unbroken one by {gap:.1%} of its update.")
    how = f"within {gap:.1e} of the update" if gap else "bit for bit"
    return {"summary": f"a stopped run resumes and ends with the same weights, {how}", "gap": gap}


def speed(scratch: Path) -> Measured:
    """Times `kgplm_pipeline` on roberta-base as a user runs it. A CPU gets 2 blocks and rows."""
    chip = device.DeviceInfo.current()
    depth, rows, steps = (2, 2, 5) if chip.platform == "cpu" else (12, 84, 40)
    model = made_up.model(scratch / "model", num_hidden_layers=depth)
    corpus = made_up.corpus(scratch, 512, articles=max(100, 5 * rows))
    settings: Measured = {"train.batch_size": rows, "train.steps": steps, "model.dtype": "fastest"}
    settings["train.compile_for"] = "speed"
    log = _log(_train("kgplm_pipeline", model, corpus, scratch / "timed", settings))
    # The device runs a step behind the log, so the first and last lines are not steps' times.
    tokens = statistics.median(line["tokens_per_second"] for line in log[1:-1])
    sizes = Pretrained.find(str(model)).sizes
    dtype = device.compute(ModelConfig(dtype="fastest"), sizes, chip).dtype
    peak = chip.peak_tflops or _product_tflops(dtype)
    mfu = (
        tokens * KgPLMTask(ObjectiveConfig()).flops(sizes, 512) / (peak * 1e12 * jax.device_count())
    )
    measured = {
        "tokens_per_second": tokens,
        "mfu": mfu,
        "peak_tflops": peak,
        "peak_gigabytes": device.peak_bytes() / 1e9,
    }
    summary = (
        f"{depth} blocks, {rows} × 512, {dtype}: {tokens:,.0f} tokens/s, MFU {mfu:.1%} of "
        f"{peak:.3g} TFLOP/s ({'data sheet' if chip.peak_tflops else 'a timed matrix product'}), "
        f"peak memory {measured['peak_gigabytes']:.1f} GB"
    )
    return {"summary": summary, "blocks": depth, "rows": rows, "dtype": dtype} | measured


def decoder(scratch: Path) -> Measured:
    """Trains SmolLM2-135M's layout, and generates with it. A CPU gets a small one."""
    is_cpu = jax.default_backend() == "cpu"
    small = {"num_hidden_layers": 2, "vocab_size": _SMALL_VOCABULARY} if is_cpu else {}
    rows, length, steps = (2, 128, 5) if is_cpu else (32, 512, 40)
    model = made_up.model(scratch / "decoder", "llama", **small)
    vocabulary = Pretrained.find(str(model), None).sizes.vocabulary
    corpus = made_up.corpus(model, length, 10 * rows, vocabulary)
    settings: Measured = {"train.batch_size": rows, "train.steps": steps, "model.dtype": "fastest"}
    run = _train("gpt_pretrain", model, corpus, scratch / "decoded", settings)
    trained = statistics.median(line["tokens_per_second"] for line in _log(run)[1:-1])

    weights = log_probabilities.language_model(Pretrained.find(str(run / "export"), None))
    prompts = [tuple(range(5, 6 + n)) for n in range(rows)]
    generate = functools.partial(Generator(weights).continuations, prompts, 24, Decoding())
    found, seconds = generate()[-1], timeit.timeit(generate, number=1)
    text, first = (*prompts[-1], *found.tokens), len(prompts[-1])
    wanted = [(Place(text, at - 1), [text[at]]) for at in range(first, len(text))]
    uncached = np.concatenate(log_probabilities.at_places(weights, wanted))
    if not (gap := float(abs(uncached - found.log_probabilities).max())) <= _CACHE_TOLERANCE:
        raise UserError(
            f"Log-probabilities with the key-value cache and without differ by {gap:.2g}."
        )
    measured = {"trained_per_second": trained, "generated_per_second": 24 * rows / seconds}
    summary = (
        f"trains {trained:,.0f} tokens/s in {rows} × {length}, and generates "
        f"{24 * rows / seconds:,.0f} for {rows} prompts" + " (a small model)" * is_cpu
    )
    return {"summary": summary, "gap": gap} | measured


def start(scratch: Path) -> Measured:
    """Times two whole commands with nothing in the cache, as on a user's first day.

    The model has the size of distilroberta-base. A CPU gets a small one, and few steps.
    """
    # A process that holds an accelerator would keep it from the timed ones.
    probe = [sys.executable, "-c", "import jax; print(jax.default_backend())"]
    is_cpu = subprocess.check_output(probe, text=True).split()[-1] == "cpu"
    jax.config.update("jax_platforms", "cpu")
    sizes = _SMALL | {"vocab_size": _SMALL_VOCABULARY} if is_cpu else {}
    model = made_up.model(scratch / "first", num_hidden_layers=2 if is_cpu else 6, **sizes)
    text = made_up.lesson(scratch / "lesson.jsonl", 30 if is_cpu else 300, _SMALL_VOCABULARY)
    fill = f"import kgplm_jax; kgplm_jax.load({str(model)!r}).fill('W5 W6 <mask>.')"
    teach = ["teach", text, "--out", scratch / "taught", f"--model.name={model}"]
    teach += ["--writer.name="]  # it would need the hub
    commands: dict[str, list[Any]] = {
        "fill": ["-c", fill],
        "teach": [
            "-m",
            "kgplm_jax",
            *teach,
            *["--train.steps=5", "--probe.general=false"] * is_cpu,
        ],
    }
    seconds = {}
    for name, command in commands.items():
        environment = os.environ | {"KGPLM_CACHE": str(scratch / f"cache-{name}")}
        environment.pop("JAX_COMPILATION_CACHE_DIR", None)
        began = time.perf_counter()
        if subprocess.run([sys.executable, *command], env=environment).returncode:
            raise UserError(f"{name} failed. The log in check.json says why.")
        seconds[name] = time.perf_counter() - began
    steps = _log(scratch / "taught")[-1]["step"]
    summary = (
        f"with an empty cache, fill takes {seconds['fill']:.0f} s, and teach with {steps} steps "
        f"{seconds['teach']:.0f} s" + " (a small model)" * is_cpu
    )
    return {"summary": summary, "steps": steps} | {f"{x}_seconds": seconds[x] for x in seconds}


def _train_small(scratch: Path, name: str, dtype: str = "auto") -> Path:
    """Trains the two-tower scheme, in which rounding cannot change what is sampled."""
    small = scratch / "small"
    if not (small / "model" / "model.safetensors").exists():
        made_up.corpus(small, 128, 20, _SMALL_VOCABULARY)
        made_up.model(small / "model", vocab_size=_SMALL_VOCABULARY, num_hidden_layers=2, **_SMALL)
    settings = {"train.batch_size": 8, "train.steps": _SMALL_STEPS, "model.dtype": dtype}
    return _train("kgplm_two_tower", small / "model", small / "corpus", scratch / name, settings)


def _train(preset: str, model: Path, corpus: Path, workdir: Path, settings: Measured) -> Path:
    inputs = {"model.name": model, "data.path": corpus, "train.log_every": 1}
    main.run(presets.load(str(presets.shipped()[preset]), inputs | settings), workdir)
    return workdir


def _log(workdir: Path) -> list[dict[str, float]]:
    return list(map(json.loads, (workdir / "metrics.jsonl").read_text().splitlines()))


def _weights(export: Path) -> np.ndarray:
    tensors = safetensors.numpy.load_file(export / "model.safetensors")
    return np.concatenate([tensors[name].ravel() for name in sorted(tensors)])


def _stop_the_loop() -> None:
    """Sends SIGTERM, as a scheduler would, once the training loop listens for it."""
    while not callable(signal.getsignal(signal.SIGTERM)):
        time.sleep(0.001)
    signal.raise_signal(signal.SIGTERM)


def _product_tflops(dtype: str) -> float:
    size = 2048 if jax.default_backend() == "cpu" else 8192
    matrix = jnp.ones((size, size), dtype)
    product = functools.partial(
        compilation.jit(matmul.a_b, static_argnums=2), matrix, matrix, dtype
    )
    seconds = timeit.repeat(lambda: product().block_until_ready(), number=1, repeat=6)
    return 2 * size**3 / min(seconds) / 1e12


if __name__ == "__main__":
    process.tune()
    with exit_on_mistake():
        part, folder = sys.argv[1], Path(sys.argv[2])
        write_json(folder / f"{part}.json", globals()[part](folder))
