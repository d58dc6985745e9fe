"""Times `Model.generate` beside `generate` of `transformers`, greedily, for 1 prompt and for 64.

The prompts are SQuAD's questions, as chat messages. Each contestant has a process of its own. Its
first call counts from the start of that process, and ours has nothing in its cache. The later
calls take turns, on other prompts.
"""

import argparse
import gzip
import json
import multiprocessing
import os
import random
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

generate = None


def load(side, name, count):
    global generate
    if side == "ours":
        import kgplm_jax

        model = kgplm_jax.load(name)
        generate = lambda prompts: model.generate(prompts, count, chat=True)  # noqa: E731
        return
    import torch
    import transformers

    device = "cuda" if torch.cuda.is_available() else "cpu"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="left")
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=side).to(device)

    def generate(prompts):
        chats = [[{"role": "user", "content": each}] for each in prompts]
        options = {"add_generation_prompt": True, "padding": True, "return_tensors": "pt"}
        inputs = tokenizer.apply_chat_template(chats, **options).to(device)
        tokens = model.generate(**inputs, do_sample=False, max_new_tokens=count)
        new = tokens[:, inputs["input_ids"].shape[1] :]
        return tokenizer.batch_decode(new, skip_special_tokens=True)


def timed(prompts):
    start = time.perf_counter()
    return generate(prompts), time.perf_counter() - start


def race(sides, batches, flags):
    workers, first, seconds, texts = {}, {}, dict.fromkeys(sides, 0.0), {x: [] for x in sides}
    for side in sides:
        start = time.perf_counter()
        workers[side] = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        workers[side].submit(load, side, flags.model, flags.tokens).result()
        workers[side].submit(timed, batches[0]).result()
        first[side] = time.perf_counter() - start
    for prompts in batches[1:]:
        for side, worker in workers.items():
            found, taken = worker.submit(timed, prompts).result()
            seconds[side], texts[side] = seconds[side] + taken, texts[side] + found
    for side, worker in workers.items():
        worker.shutdown()
        same = sum(a == b for a, b in zip(texts[side], texts["ours"], strict=True))
        print(
            f"| {len(batches[0])} | {side} | {seconds[side] / len(batches[1:]):.2f} "
            f"| {seconds[side] / seconds['ours']:.2f} | {first[side]:.1f} "
            f"| {first[side] / first['ours']:.2f} | {same} of {len(texts[side])} |",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.generate_speed", description=__doc__
    )
    parser.add_argument("data", type=Path, help="the folder of real data")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--tokens", type=int, default=64, help="the most new tokens")
    parser.add_argument("--prompts", type=int, nargs="+", default=[1, 64])
    parser.add_argument("--peers", nargs="+", default=["float32", "bfloat16"], help="their dtypes")
    flags = parser.parse_args()
    squad = json.loads(gzip.decompress((flags.data / "squad/dev-v1.1.json.gz").read_bytes()))
    asked = [x["qas"][0]["question"] for each in squad["data"] for x in each["paragraphs"]]
    draws = random.Random(0)
    print("| Prompts | Side | Seconds | Ours is | First call, s | Ours is | Same text |")
    print("|--:|---|--:|--:|--:|--:|--:|")
    for size in flags.prompts:
        with tempfile.TemporaryDirectory() as cache:
            os.environ |= {"KGPLM_CACHE": cache, "HF_HUB_OFFLINE": "1"}
            batches = [draws.sample(asked, size) for _ in range(9 if size < 8 else 3)]
            race(["ours", *flags.peers], batches, flags)


if __name__ == "__main__":
    main()
