"""Times each job from the start of a process to its end, beside its usual peer in `transformers`.

Ours runs twice: with an empty cache of compiled programs, as on the first day, and then again.
Python calls that take one text are compared with a peer that takes one at a time; a command, and
`probe`, with a peer that sorts its texts into batches. Both sides use the GPU if there is one.
"""

import argparse
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchmarks.calls import inputs

_INTERFACES = {
    "fill": ["Python"],
    "probe": ["Python", "command"],
    "answer": ["Python", "command"],
    "label": ["Python", "command"],
    "classify": ["Python", "command"],
    "first_step": ["command"],
}
_PRESETS = {"probe": "lama", "first_step": "roberta_plus"}
_RUN = "import json, sys, kgplm_jax; kgplm_jax.run(*sys.argv[1:3], json.loads(sys.argv[3]))"


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def measure(arguments: list, cache: Path, out: Path, until: str | None) -> Cost:
    """Runs Python until it ends, or prints `until`."""
    shutil.rmtree(out, ignore_errors=True)
    environment = os.environ | {"KGPLM_CACHE": str(cache), "HF_HUB_OFFLINE": "1"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    start, printed = time.perf_counter(), ""
    with subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, **pipes) as run:
        for line in run.stdout:
            printed += line
            if until and until in line:
                break
        if is_reached := bool(until) and until in printed:
            end = time.perf_counter()
            run.kill()
        _, status, usage = os.wait4(run.pid, 0)
    assert is_reached or not status, printed
    return Cost((end if is_reached else time.perf_counter()) - start, usage.ru_maxrss / 2**20)


def ours(job: str, interface: str, model: str, file: Path, out: Path) -> list:
    settings = {"model.name": model, "data.path": str(file)}
    if job == "classify":
        settings |= {"data.task": "classification", "train.epochs": 3, "train.batch_size": 32}
    if job == "first_step":
        settings |= {"data.path": file.with_name("corpus"), "train.batch_size": 8, "train.steps": 1}
    if interface == "command":
        flags = [f"--config.{key}={value}" for key, value in settings.items()]
        preset = _PRESETS.get(job, job)
        return ["-m", "kgplm_jax.main", f"--config={preset}", f"--workdir={out}", *flags]
    if job == "classify":
        return ["-c", _RUN, job, out, json.dumps(settings)]
    return ["-m", "benchmarks.calls.ours", job, model, file]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.calls", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real data")
    parser.add_argument("--model", default="distilroberta-base")
    parser.add_argument("--jobs", nargs="+", choices=_INTERFACES, default=list(_INTERFACES))
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        sizes = inputs.GPU_SIZES if _has_gpu() else inputs.SIZES
        # In another process, since a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as other:
            other.submit(inputs.write, flags.data, flags.model, folder, sizes).result()
        print("| Job | Interface | Examples | Peer, s | Ours, s | Ratio | First day | GB |")
        print("|---|---|--:|--:|--:|--:|--:|--:|")
        for job in flags.jobs:
            model = str(folder / job) if (folder / job).exists() else flags.model
            for size in sizes[job]:
                _compare(job, size, model, folder)


def _has_gpu() -> bool:
    """Each side is asked in a process of its own, so that none holds the device afterwards."""
    ours = "import jax; print(jax.default_backend() == 'gpu')"
    theirs = "import torch; print(torch.cuda.is_available())"
    found = {subprocess.check_output([sys.executable, "-c", x]).split()[-1] for x in (ours, theirs)}
    if len(found) > 1:
        raise SystemExit(
            "Only one of JAX and PyTorch finds the GPU. Install the other's CUDA build."
        )
    return found == {b"True"}


def _compare(job: str, size: int, model: str, folder: Path) -> None:
    file, out, peers = folder / f"{job}-{size}.jsonl", folder / "out", {}
    until = "step 1/" if job == "first_step" else None
    for interface in _INTERFACES[job]:
        cache = folder / f"cache-{job}-{size}-{interface}"
        is_single = size == 1 or (interface == "Python" and job in ("fill", "answer", "label"))
        if (batch := 1 if is_single else 32) not in peers:
            peer = ["-m", "benchmarks.calls.peer", job, model, file, out, batch]
            peers[batch] = measure(peer, cache, out, until)
        arguments, theirs = ours(job, interface, model, file, out), peers[batch]
        first, again = (measure(arguments, cache, out, until) for _ in range(2))
        print(
            f"| {job} | {interface} | {size:,} | {theirs.seconds:.1f} | {again.seconds:.1f} "
            f"| {theirs.seconds / again.seconds:.2f} | {theirs.seconds / first.seconds:.2f} "
            f"| {theirs.gigabytes:.1f}, {again.gigabytes:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
