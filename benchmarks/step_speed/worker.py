"""What runs in a contestant's own process."""

import importlib
import resource
import time
from typing import Any

from benchmarks.step_speed.workload import Workload

contestant: Any = None


def find_device() -> tuple[str, str]:
    import jax

    return jax.default_backend(), jax.local_devices()[0].device_kind


def warm_up(name: str, work: Workload) -> float:
    global contestant
    start = time.perf_counter()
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
