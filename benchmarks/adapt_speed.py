"""Times `kgplm adapt` beside the recipe of `run_mlm.py` in `transformers`, from text to model.

That script is not in the wheel, so `peer` repeats it: the texts are joined and cut into blocks, and
`Trainer` gets the masked-LM collator. Both sides have the same rows, batch size and precision.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.downstream import tasks
from data_prep.common.files import write_json
from kgplm_jax.workdir.folder import Workdir

_BATCH_SIZE = 8


def peer(flags: argparse.Namespace, text: Path, out: Path) -> None:
    import transformers

    ends = []

    class Clock(transformers.TrainerCallback):
        def on_step_end(self, *_, **__):
            ends.append(time.perf_counter())

    tokenizer, length = transformers.AutoTokenizer.from_pretrained(flags.model), flags.length
    texts = [json.loads(line)["text"] for line in text.read_text().splitlines()]
    tokens = [token for each in tokenizer(texts).input_ids for token in each]
    blocks = [tokens[end - length : end] for end in range(length, len(tokens), length)]
    trainer = transformers.Trainer(
        transformers.AutoModelForMaskedLM.from_pretrained(flags.model),
        transformers.TrainingArguments(
            out,
            per_device_train_batch_size=_BATCH_SIZE,
            max_steps=flags.steps,
            bf16=flags.dtype == "bfloat16",
            use_cpu=flags.cpu,
        ),
        transformers.DataCollatorForLanguageModeling(tokenizer),
        [{"input_ids": block} for block in blocks],
        callbacks=[Clock],
    )
    trainer.train()
    trainer.save_model(out / "export")
    write_json(out / "speed.json", _BATCH_SIZE * length * (len(ends) - 1) / (ends[-1] - ends[0]))


def seconds(*arguments: object) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", *map(str, arguments)], check=True, stdout=sys.stderr)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.adapt_speed", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real data")
    parser.add_argument("--model", default="distilroberta-base")
    parser.add_argument("--dtype", choices=["bfloat16", "float32"], default="bfloat16")
    parser.add_argument("--length", type=int, default=128)
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--accelerator", dest="cpu", action="store_false")
    parser.add_argument("--peer", type=Path, help=argparse.SUPPRESS)
    flags = parser.parse_args()
    if flags.peer:
        peer(flags, flags.peer / "text.jsonl", flags.peer / "peer")
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        text = tasks.write_text(flags.data, tasks.NAMES, folder / "text.jsonl")
        theirs = seconds("benchmarks.adapt_speed", *sys.argv[1:], "--peer", folder)
        own = [f"--model.name={flags.model}", f"--model.dtype={flags.dtype}"]
        own += [f"--data.length={flags.length}", f"--train.steps={flags.steps}"]
        own += [f"--train.batch_size={_BATCH_SIZE}", "--train.log_every=1"]
        ours = seconds("kgplm_jax", "adapt", text, "--out", folder / "ours", *own)
        logged = Workdir(folder / "ours").logged()[1:-1]  # the last step is not waited for alike
        speed = statistics.harmonic_mean(line["tokens_per_second"] for line in logged)
        their_speed = json.loads((folder / "peer/speed.json").read_text())
    print(f"Tokens a second: {speed:,.0f} against {their_speed:,.0f} ({speed / their_speed:.2f}×)")
    print(f"The whole command: {ours:.0f} s against {theirs:.0f} s ({theirs / ours:.2f}×)")


if __name__ == "__main__":
    main()
