"""Continues a model on a task's unlabelled text, fine-tunes it on few labels, and scores it.

Without --tasks it screens every recipe on BC5CDR, and confirms the best two on the other tasks,
beside no recipe and plain masked-LM. That takes about six hours on one core with bfloat16
instructions. Finished runs are not repeated.
"""

import argparse
import json
import random
import shutil
from pathlib import Path

from benchmarks.commands import kgplm
from benchmarks.downstream import recipes, report, tasks
from benchmarks.downstream.recipes import NONE, PLAIN, RECIPES
from data_prep.common.files import write_json

PRETRAINING_SEEDS = 2  # the fine-tuning seeds take turns at them


def tagger_score(data: Path, model: str, seed: int) -> float:
    from benchmarks.downstream import names

    training = random.Random(seed).sample(tasks.abstracts(data, "train"), tasks.ABSTRACTS)
    return names.score(model, training, tasks.abstracts(data, "dev")[: tasks.TEST_ABSTRACTS], seed)


def classifier_score(data: Path, task: str, model: str, seed: int, out: Path, *more: str) -> float:
    """Returns the test accuracy of `classify`, which on these tasks is the micro F1."""
    tasks.write_labelled(data, task, seed, labels := out / "labels")
    flags = [f"--model.name={model}", "--model.dtype=fastest", "--data.task=classification", *more]
    flags += [f"--data.eval_path={labels}/dev.jsonl", f"--data.test_path={labels}/test.jsonl"]
    kgplm("classify", labels / "train.jsonl", "--out", out, f"--seed={seed}", *flags)
    for large in ("checkpoints", "export"):
        shutil.rmtree(out / large, ignore_errors=True)
    found = json.loads((out / "results.json").read_text())["test"]
    return found["accuracy"] * found["examples"] / len(tasks.examples(data, task, "test"))


def finish(flags: argparse.Namespace, task: str, names: list[str], seeds: list[int]) -> None:
    for seed, name in ((seed, name) for seed in seeds for name in names):
        if (file := flags.out / "scores" / task / name / f"{seed}.json").exists():
            continue
        model, folder = flags.model, flags.out / task
        if name in RECIPES:
            text = tasks.write_text(flags.data, task, folder / "text.jsonl")
            first = seed % PRETRAINING_SEEDS
            model = str(recipes.train(name, text, model, folder / f"{name}-{first}", first))
        if task == tasks.NAMES:
            score = tagger_score(flags.data, model, seed)
        else:
            more = recipes.USUAL_FINE_TUNING if name == recipes.USUAL else ()
            run = folder / f"{name}-classifier-{seed}"
            score = classifier_score(flags.data, task, model, seed, run, *more)
        file.parent.mkdir(parents=True, exist_ok=True)
        write_json(file, {"score": score})


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.downstream", description=__doc__)
    every = [NONE, *RECIPES]
    parser.add_argument("data", type=Path, help="the folder of real data")
    parser.add_argument("--tasks", nargs="*", choices=tasks.TASKS, help="run only these")
    parser.add_argument("--recipes", nargs="+", choices=[*every, recipes.USUAL], default=every)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(6))
    parser.add_argument("--out", type=Path, default=Path("runs/downstream"))
    parser.add_argument("--model", default="distilroberta-base")
    flags = parser.parse_args(argv)
    for task in [tasks.NAMES] if flags.tasks is None else flags.tasks:
        finish(flags, task, flags.recipes, flags.seeds)
    for task in tasks.TASKS[1:] if flags.tasks is None else ():
        best = report.ranked(report.read(flags.out)[tasks.NAMES])[:2]
        finish(flags, task, [recipes.USUAL, NONE, PLAIN, *best], flags.seeds)
    print(report.table(report.read(flags.out)))


if __name__ == "__main__":
    main()
