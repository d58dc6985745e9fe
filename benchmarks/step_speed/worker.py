"""What runs in a contestant's own process."""

import dataclasses
import importlib
import resource
import time
from typing import Any

from benchmarks.step_speed.workload import Workload
from data_prep.corpus import Corpus

OURS_IN_FLOAT32 = "ours in float32"
USUAL_WITH_OUR_ALLOCATOR = "usual, our allocator"

contestant: Any = None


def describe(work: Workload) -> tuple[float, float | None]:
    """The step's FLOPs for each position, and the device's peak TFLOP/s."""
    return contestant.trainer.task.flops(
        work.sizes, Corpus(work.corpus).length
    ), _chip().peak_tflops


def find_device() -> tuple[str, str]:
    return _chip().platform, _chip().kind


def _chip() -> Any:
    from kgplm_jax.training.device import DeviceInfo  # only our contestant's process loads JAX

    return DeviceInfo.current()


def warm_up(name: str, work: Workload) -> float:
    global contestant
    start = time.perf_counter()
    if name == OURS_IN_FLOAT32:
        name, work = "ours", dataclasses.replace(work, dtype="float32")
    name = "usual" if name == USUAL_WITH_OUR_ALLOCATOR else name
    contestant = importlib.import_module(f"benchmarks.step_speed.{name}").Contestant(work)
    contestant.run(2)
    contestant.input_seconds = 0.0
    return time.perf_counter() - start


def take_turn(steps: int) -> tuple[int, float]:
    start = time.perf_counter()
    return contestant.run(steps), time.perf_counter() - start


def peak_gigabytes() -> float:
    return (
        contestant.peak_bytes() or 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    ) / 1e9


def overheads() -> tuple[float, float]:
    return contestant.corruption_seconds(), contestant.input_seconds
