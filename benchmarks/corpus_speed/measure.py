"""Measures the time of a command, and the peak memory of all its processes."""

import contextlib
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

import psutil

SAMPLE_SECONDS = 0.5


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # Resident, summed: pages that processes share count in each.
    disk: float  # The most gigabytes that its folder held.
    output: str


def size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*"))


def measure(folder: Path, *command: object) -> Cost:
    peak, disk, ended = 0, 0, threading.Event()

    def watch(root: psutil.Process) -> None:
        nonlocal peak, disk
        while not ended.wait(SAMPLE_SECONDS):
            with contextlib.suppress(psutil.NoSuchProcess, FileNotFoundError):
                family = [root, *root.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in family))
                disk = max(disk, size(folder))

    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output)
        threading.Thread(target=watch, args=[psutil.Process(process.pid)], daemon=True).start()
        status = process.wait()
        seconds = time.perf_counter() - start
        ended.set()
        output.seek(0)
        if status:
            sys.exit(f"{command[0]} failed:\n{output.read()}")
        return Cost(seconds, peak / 1e9, disk / 1e9, output.read())
