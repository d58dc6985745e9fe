"""Timing contestants in turns, so that other load on the machine hits all alike."""

import time
from collections import Counter


class Clock:
    def __init__(self):
        self.seconds, self.cpu_seconds = Counter(), Counter()

    def __call__(self, side, function, *arguments):
        start, cpu_start = time.perf_counter(), time.process_time()
        result = function(*arguments)
        self.seconds[side] += time.perf_counter() - start
        self.cpu_seconds[side] += time.process_time() - cpu_start
        return result

    def __str__(self):
        return ", ".join(f"{side} {total:.1f} s" for side, total in self.seconds.items())

    def verdict(self):
        """Other load slows PyTorch's threads more than XLA's. CPU time suffers less from that."""
        return "\n".join(
            f"Ours is {total / self.seconds['ours']:.2f} times as fast as {side} "
            f"({self.cpu_seconds[side] / self.cpu_seconds['ours']:.2f} in CPU time)"
            for side, total in self.seconds.items()
            if side != "ours"
        )
