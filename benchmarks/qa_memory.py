"""The host's peak memory for reading as many questions as MRQA-combine has, and batching them.

Each question gets a context of its own, joined from those of a real file.
"""

import argparse
import json
import os
import random
import resource
import tempfile
import time
from pathlib import Path

from data_prep.common import tokenizer
from kgplm_jax.qa import datasets
from kgplm_jax.qa.files import QuestionFile
from kgplm_jax.qa.settings import ReadingConfig
from kgplm_jax.qa.windows import PairTemplate, Windows
from kgplm_jax.training import batches
from kgplm_jax.training.packing import Packer

PARAGRAPHS = 3  # of SQuAD's: about 500 pieces
BATCH = 32


def save_questions(source, count, file):
    passages, rng = list(QuestionFile(source)), random.Random(0)
    with file.open("w") as lines:
        for _ in range(count):
            own = rng.sample(passages, PARAGRAPHS)
            asked = rng.choice(own[0].questions)
            record = {"question": asked.text, "answers": asked.answers}
            print(json.dumps(record | {"context": " ".join(p.context for p in own)}), file=lines)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.qa_memory", description=__doc__)
    parser.add_argument("data", type=Path, help="SQuAD's dev set")
    parser.add_argument("--questions", type=int, default=517_000)
    flags = parser.parse_args()
    words, reading = tokenizer.load("roberta-base"), ReadingConfig(length=512)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["KGPLM_CACHE"], file = folder, Path(folder, "questions.jsonl")
        save_questions(flags.data, flags.questions, file)
        start = time.perf_counter()
        (questions,) = datasets.read_sets(str(file), words)
        windows = Windows(questions, PairTemplate.of(words), reading, training=True)
        pack = Packer.fitted(windows.lengths, BATCH, reading.length)
        rows = sum(len(b.tokens) for b in batches.shuffled(windows, BATCH, 0, range(50), pack=pack))
        seconds = time.perf_counter() - start
        cached = sum(each.stat().st_size for each in Path(folder).rglob("*.arrow"))
        pieces = questions.column("passage_size").mean()
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{len(questions):,} questions of {pieces:.0f} pieces, {len(windows):,} windows")
    print(f"Read, and {rows:,} rows batched, in {seconds:.0f} s")
    print(f"Peak memory {peak / 1e9:.2f} GB; the cache takes {cached / 1e9:.2f} GB of disk")


if __name__ == "__main__":
    main()
