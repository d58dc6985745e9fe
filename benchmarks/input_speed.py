"""Times each job's input alone: the real tokens a second that the host puts into batches.

Each job runs as a user starts it, up to its training loop. Its batches are then drawn, and dropped.
"""

import argparse
import contextlib
import io
import tempfile
import time
from pathlib import Path
from unittest import mock

import kgplm_jax
from kgplm_jax import process
from kgplm_jax.training import batches, loop
from kgplm_jax.training.setup import Workload

_STEPS = 100_000


class Timed(Exception):
    """Ends a job once its input has been timed."""


def jobs(data: Path, scratch: Path) -> dict[str, tuple[str, dict]]:
    text, corpus = data / "larger-wikipedia/text.jsonl.gz", scratch / "corpus"
    kgplm_jax.build_corpus(text, corpus, auto_spans=True)
    labels = {"data.task": "classification", "data.path": data / "domain/chemprot/train.jsonl.gz"}
    questions = {"data.path": data / "mrqa/SQuAD-train-1024.jsonl.gz", "select": "last"}
    return {
        "kgplm_pipeline": ("kgplm_pipeline", {"data.path": corpus}),
        "gpt_pretrain": ("gpt_pretrain", {"data.path": corpus, "model.name": "", "model.depth": 1}),
        "adapt": ("adapt", {"data.path": data / "small-wikipedia/text.jsonl"}),
        "teach": ("teach", {"data.path": data / "prose/documents"}),
        "classify, ChemProt": ("classify", labels),
        "classify, SST-2": ("classify", {"data.path": data / "glue/SST-2", "data.task": "sst2"}),
        "gpt_finetune, RTE": ("gpt_finetune", {"data.path": data / "glue/RTE", "data.task": "rte"}),
        "mrqa_single": ("mrqa_single", questions),
    }


def tokens_per_second(preset: str, settings: dict, workdir: Path, seconds: float) -> float:
    def train(trainer, state, rows, evaluations, config, workdir, pack=None):
        stream = batches.shuffled(rows, config.batch_size, 0, range(_STEPS), trainer.share, pack)
        start, tokens = time.perf_counter(), 0
        for batch in stream:
            tokens += (batch.segments > 0).sum()
            if (elapsed := time.perf_counter() - start) > seconds:
                break
        raise Timed(tokens / elapsed)

    model = {} if preset.startswith("gpt") else {"model.name": "distilroberta-base"}
    with (
        mock.patch.object(loop, "train", train),
        mock.patch.object(loop, "measure_start"),
        mock.patch.object(Workload, "compile_ahead"),
    ):
        try:
            kgplm_jax.run(preset, workdir, model | settings)
        except Timed as timed:
            return timed.args[0]
    raise AssertionError(f"{preset} did not train")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.input_speed", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real data")
    parser.add_argument("--seconds", type=float, default=5, help="for each job")
    parser.add_argument("--jobs", nargs="+", default=[""], help="the starts of their names")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        found = jobs(flags.data, Path(scratch))
        print("| Job | Tokens a second |\n|---|--:|")
        for number, (name, job) in enumerate(found.items()):
            if name.startswith(tuple(flags.jobs)):
                with contextlib.redirect_stderr(io.StringIO()):
                    speed = tokens_per_second(*job, Path(scratch, str(number)), flags.seconds)
                print(f"| {name} | {speed:,.0f} |", flush=True)


if __name__ == "__main__":
    process.tune()
    main()
