"""Start and end logits of the same windows: ours against two batched PyTorch loops.

One loop takes the windows as they come and pads each batch to its longest. The other sorts them by
length first. Neither side's first call, with its compilation, is timed.
"""

import argparse

import jax
import numpy as np
import torch
import transformers

from benchmarks.turns import Clock
from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import batching
from kgplm_jax.models.heads import QAModel
from kgplm_jax.qa import datasets, decoding
from kgplm_jax.qa.settings import ReadingConfig
from kgplm_jax.qa.windows import PairTemplate, Windows

BATCH = 8


@torch.inference_mode()
def pytorch_logits(model, windows, order):
    logits = {}
    for start in range(0, len(order), BATCH):
        numbers = order[start : start + BATCH]
        fields = zip(*(windows[number][:3] for number in numbers), strict=True)
        tokens, mask, types = (
            torch.nn.utils.rnn.pad_sequence([torch.tensor(a).long() for a in each], True).to(
                model.device
            )
            for each in fields
        )
        output = model(input_ids=tokens, attention_mask=mask, token_type_ids=types)
        both = torch.stack([output.start_logits, output.end_logits], -1).cpu().numpy()
        logits |= {n: own[: len(windows[n].tokens)] for n, own in zip(numbers, both, strict=True)}
    return logits


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.qa_speed", description=__doc__)
    parser.add_argument("data", help="a SQuAD or MRQA file")
    parser.add_argument("--model", default="deepset/roberta-base-squad2")
    parser.add_argument("--windows", type=int, default=160, help="in a turn")
    parser.add_argument("--turns", type=int, default=3)
    flags = parser.parse_args()
    source, reading = Pretrained.find(flags.model), ReadingConfig()
    (questions,) = datasets.read_sets(flags.data, source.tokenizer)
    every = Windows(questions, PairTemplate.of(source.tokenizer), reading)
    model, mesh = batching.on_all_devices(weights.load(source, kind=QAModel))
    read = decoding.reading_with(model, reading.length, mesh)
    stock = transformers.AutoModelForQuestionAnswering.from_pretrained(flags.model).eval()
    stock.to("cuda" if jax.default_backend() == "gpu" else "cpu")

    clock, gap = Clock(), 0.0
    # Whole batches, as the file has them, from all over it.
    starts = np.linspace(0, len(every) - BATCH, flags.turns * flags.windows // BATCH).astype(int)
    for turn in range(flags.turns):
        windows = [every[start + n] for start in starts[turn :: flags.turns] for n in range(BATCH)]
        order = list(range(len(windows)))
        next(read(windows)), pytorch_logits(stock, windows, order[:2])
        ours = clock("ours", lambda windows: dict(read(windows)), windows)
        theirs = clock("PyTorch in order", pytorch_logits, stock, windows, order)
        order.sort(key=[len(each.tokens) for each in windows].__getitem__)
        clock("PyTorch sorted", pytorch_logits, stock, windows, order)
        gap = max(gap, *(np.abs(ours[number] - theirs[number]).max() for number in order))
        print(clock, flush=True)
    print(f"{clock.verdict()}\nThe logits differ by at most {gap:.1e}")


if __name__ == "__main__":
    main()
