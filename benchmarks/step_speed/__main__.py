"""Times a whole step on one device, beside PyTorch: KgPLM's, or a decoder's next-token step.

Each contestant has a process of its own. On a CPU they take turns. On an accelerator, one ends
before the next starts, so each has all its memory. Weights are random, and nothing is downloaded.
PyTorch does not run on a TPU, so there only our step is timed.
"""

import argparse
import functools
import json
import multiprocessing
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table

from benchmarks.step_speed.worker import (
    OURS_IN_FLOAT32,
    USUAL_WITH_OUR_ALLOCATOR,
    describe,
    find_device,
    overheads,
    peak_gigabytes,
    take_turn,
    warm_up,
)
from benchmarks.step_speed.workload import MODELS, Workload, architecture
from data_prep.corpus import Corpus
from kgplm_jax.check import made_up
from kgplm_jax.pretraining.settings import ObjectiveConfig
from kgplm_jax.process import keep_freed_memory


def race(
    work: Workload, workers: dict[str, ProcessPoolExecutor], rounds: int, steps: int
) -> dict[str, Any]:
    warming = {name: worker.submit(warm_up, name, work) for name, worker in workers.items()}
    results: dict[str, Any] = {
        name: {"start_up_seconds": job.result()} for name, job in warming.items()
    }
    turns: dict[str, list[tuple[int, float]]] = {name: [] for name in workers}
    for _ in range(rounds):
        for name, worker in workers.items():
            turns[name].append(worker.submit(take_turn, steps).result())
    for name, worker in workers.items():
        results[name] |= {
            "tokens_per_second": [tokens / seconds for tokens, seconds in turns[name]],
            "step_seconds": statistics.median(seconds for _, seconds in turns[name]) / steps,
            "peak_gigabytes": worker.submit(peak_gigabytes).result(),
        }
    if ours := results.get("ours"):
        corruption, waiting = workers["ours"].submit(overheads).result()
        tokens, seconds = map(sum, zip(*turns["ours"], strict=True))
        positions = rounds * steps * work.batch_size * Corpus(work.corpus).length
        ours["corruption_share"] = corruption / ours["step_seconds"]
        ours["input_wait_share"] = waiting / seconds
        ours["real_token_share"] = tokens / positions
        ours["flops"], ours["peak_tflops"] = workers["ours"].submit(describe, work).result()
    for worker in workers.values():
        worker.shutdown()
    return results


def heats(workers: dict[str, Any], device: str) -> list[dict[str, Any]]:
    """Groups those that run side by side. A process starts only when it is first given work."""
    return [workers] if device == "cpu" else [{name: each} for name, each in workers.items()]


def show(results: dict[str, Any], title: str, peak: float | None) -> None:
    table = Table("", "tokens/s", "range", "ours is", "MFU", "peak GB", "start-up", title=title)
    ours = results["ours"]
    flops, peak = ours["flops"], peak or ours["peak_tflops"]
    for name, result in results.items():
        speeds = result["tokens_per_second"]
        speed = statistics.median(speeds)
        table.add_row(
            name,
            f"{speed:,.0f}",
            f"{min(speeds):,.0f}–{max(speeds):,.0f}",
            f"{statistics.median(ours['tokens_per_second']) / speed:.2f}×",
            f"{speed * flops / (peak * 1e12):.1%}"
            if peak
            else f"{speed * flops / 1e9:.0f} GFLOP/s",
            f"{result['peak_gigabytes']:.1f}",
            f"{result['start_up_seconds']:.0f} s",
        )
    Console(width=100).print(
        table,
        f"Of our step, corruption takes {ours['corruption_share']:.2%} and waiting for input "
        f"{ours['input_wait_share']:.2%}. Rows are {ours['real_token_share']:.1%} real tokens.",
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.step_speed", description=__doc__)
    parser.add_argument("--model", choices=MODELS, default="roberta-base")
    parser.add_argument("--scheme", choices=["pipeline", "two_tower"], default="pipeline")
    parser.add_argument("--batch-size", type=int, help="default: 64 on a GPU, 8 on a TPU, else 2")
    parser.add_argument(
        "--dtype",
        choices=["float32", "bfloat16"],
        help="default: float32 on a CPU, where bfloat16 is also timed beside our float32 step",
    )
    parser.add_argument("--length", type=int, default=512)
    parser.add_argument("--depth", type=int, help="blocks; default: the model's own")
    parser.add_argument("--corpus", type=Path, help="built for RoBERTa; default: a generated one")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--steps", type=int, help="in a turn; default: 1 on a CPU, else 10")
    parser.add_argument(
        "--baselines",
        nargs="*",
        choices=["usual", "tuned", "trainer"],
        help="default: all that the model has",
    )
    parser.add_argument(
        "--same-allocator",
        action="store_true",
        help="also time the usual baseline with the allocator settings that our commands make",
    )
    parser.add_argument("--peak-tflops", type=float, help="for MFU, on a device not listed")
    parser.add_argument("--json", type=Path, help="also write every measurement here")
    flags = parser.parse_args()
    sizes = architecture(flags.model, flags.depth)
    scheme = "next_token" if sizes.causal else flags.scheme
    available = (
        ["trainer"] if sizes.causal else ["usual"] + ["tuned"] * (flags.model == "roberta-base")
    )
    flags.baselines = available if flags.baselines is None else flags.baselines
    if not set(flags.baselines) <= set(available):
        parser.error(f"the baselines of {flags.model} are: {', '.join(available)}.")

    process = functools.partial(ProcessPoolExecutor, 1, multiprocessing.get_context("spawn"))
    workers = {"ours": process(keep_freed_memory)}  # as in kgplm_jax.main
    device, kind = workers["ours"].submit(find_device).result()
    dtype = flags.dtype or ("float32" if device == "cpu" else "bfloat16")
    if device == "gpu" and dtype == "float32" and flags.baselines:
        parser.error("on a GPU the baselines need bfloat16. To time ours alone, add --baselines.")
    if device == "cpu" and dtype == "bfloat16":
        workers[OURS_IN_FLOAT32] = process(keep_freed_memory)
    if device != "tpu":
        workers |= {name: process() for name in flags.baselines}
    if device == "cpu" and flags.same_allocator:
        workers[USUAL_WITH_OUR_ALLOCATOR] = process(keep_freed_memory)
    words = min(sizes.vocabulary, made_up.VOCABULARY)
    with tempfile.TemporaryDirectory() as folder:
        work = Workload(
            flags.corpus or made_up.corpus(Path(folder), flags.length, vocabulary=words),
            device,
            flags.batch_size or {"gpu": 64, "tpu": 8, "cpu": 2}[device],
            sizes,
            ObjectiveConfig(scheme=scheme, discriminator_weight=25.0 * (not sizes.causal)),
            dtype,
            flags.model,
        )
        length = Corpus(work.corpus).length
        steps, results = flags.steps or (1 if device == "cpu" else 10), {}
        for heat in heats(workers, device):
            results |= race(work, heat, flags.rounds, steps)
    title = f"{flags.model}, {kind}, {work.dtype}, {scheme}, {work.batch_size} × {length}"
    show(results, title, flags.peak_tflops)
    if flags.json:
        flags.json.write_text(json.dumps({title: results}, indent=2))


if __name__ == "__main__":
    main()
