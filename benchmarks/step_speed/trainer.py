"""A decoder in `transformers.Trainer`, at its defaults, on the same packed rows."""

import queue
import tempfile
import threading

import numpy as np
import torch
import transformers

from benchmarks.step_speed.workload import STEPS, Workload, stock_config
from data_prep.corpus import Corpus


class Contestant(transformers.TrainerCallback):
    """`train` runs in a thread, and waits after each step until it is given another."""

    def __init__(self, work: Workload) -> None:
        model = transformers.AutoModelForCausalLM.from_config(
            stock_config(work.model, work.sizes.depth), dtype=torch.float32
        )
        rows = list(Corpus(work.corpus).rows("train"))
        self.tokens = work.batch_size * np.mean([(row.segments > 0).sum() for row in rows])
        self._allowed, self._done = threading.Semaphore(0), queue.Queue()
        arguments = transformers.TrainingArguments(
            tempfile.mkdtemp(),
            per_device_train_batch_size=work.batch_size,
            max_steps=STEPS,
            bf16=work.dtype == "bfloat16",
            use_cpu=work.device == "cpu",
            save_strategy="no",
            disable_tqdm=True,
        )
        trainer = transformers.Trainer(
            model, arguments, None, [*map(_packed, rows)], callbacks=[self]
        )
        threading.Thread(target=self._train, args=[trainer], daemon=True).start()

    def _train(self, trainer: transformers.Trainer) -> None:
        try:
            trainer.train()
        except Exception as error:
            self._done.put(error)

    def on_step_begin(self, *_, **__) -> None:
        self._allowed.acquire()

    def on_step_end(self, *_, **__) -> None:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        self._done.put(None)

    def run(self, steps: int) -> int:
        self._allowed.release(steps)
        for _ in range(steps):
            if error := self._done.get():
                raise error
        return round(steps * self.tokens)

    def peak_bytes(self) -> int:
        return torch.cuda.max_memory_allocated() if torch.cuda.is_available() else 0


def _packed(row) -> dict:
    """Positions that start again tell `transformers` to keep the documents apart."""
    places, opens = np.arange(len(row.tokens)), np.diff(row.segments, prepend=-1) != 0
    return {
        "input_ids": row.tokens.tolist(),
        "position_ids": (places - np.maximum.accumulate(places * opens)).tolist(),
        "labels": np.where(opens | (row.segments == 0), -100, row.tokens).tolist(),
    }
