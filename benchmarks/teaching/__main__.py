"""Teaches new facts with each recipe, and measures what is learnt and what is forgotten.

Each run is the command that a user would type. Finished runs are not repeated.
"""

import argparse
import functools
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import kgplm_jax
from benchmarks.teaching import report
from benchmarks.teaching.recipes import CONFIRMATIONS, RECIPES, START
from benchmarks.teaching.scoring import Scorer
from benchmarks.teaching.texts import MARKED, ORDINARY, TEXTS
from data_prep.common.files import write_json

PAPERS_ROW_LENGTH = 32


def train(recipe, seed, text, workdir, model, folders):
    """Runs the command. Returns its minutes on the clock and of CPU time."""
    settings = {"model.name": model, "data.path": text, "seed": seed}
    if recipe.preset == "teach":
        settings["probe.general"] = recipe.text in ORDINARY  # else only the scores below are used
        # A text that has its spans marked is taught with those alone.
        settings["data.auto_spans"] = recipe.text not in MARKED
    else:
        options = {"length": PAPERS_ROW_LENGTH, "validation_share": 0, "overwrite": True}
        settings["data.path"] = kgplm_jax.build_corpus(text, workdir / "corpus", **options)
    settings |= {key: str(value).format(**folders) for key, value in recipe.settings.items()}
    flags = [f"--config.{key}={value}" for key, value in settings.items()]
    command = ["-m", "kgplm_jax.main", f"--config={recipe.preset}", f"--workdir={workdir}", *flags]
    clock, cpu = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run([sys.executable, *command], check=True)
    shutil.rmtree(workdir / "checkpoints")
    minutes, cpu_minutes = (time.perf_counter() - clock) / 60, (sum(os.times()[2:4]) - cpu) / 60
    return {"minutes": minutes, "cpu_minutes": cpu_minutes}


def measure(name, seed, data, out, scorer_of):
    recipe, workdir = RECIPES[name], out / "runs" / f"{name}-{seed}".replace(" ", "-")
    if (out / "scores" / f"{name}-{seed}.json").exists():
        return

    def save(row, scores, seed=seed):
        write_json(out / "scores" / f"{row}-{seed}.json", {"row": row, **scores})

    shutil.rmtree(workdir, ignore_errors=True)
    (text, questions), scorer = TEXTS[recipe.text](data, out), scorer_of(recipe.model)
    times = train(recipe, seed, text, workdir, recipe.model, {"data": data, "out": out})
    if (verdict := workdir / "verdict.json").exists():
        times |= {key: x for key, x in json.loads(verdict.read_text()).items() if x is not None}
    if seed == 0 and (name == "teach" or name in CONFIRMATIONS):
        save(START if name == "teach" else f"{name}, before", scorer.scores(None, questions))
    save(name, scorer.scores(workdir / "export", questions) | times)
    if seed:
        shutil.rmtree(workdir / "export")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.teaching", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real data")
    parser.add_argument("--out", type=Path, default=Path("runs/teaching"))
    parser.add_argument("--rows", nargs="*", choices=RECIPES, default=RECIPES, metavar="ROW")
    parser.add_argument("--seeds", type=int, nargs="+", help="default: three for the main rows")
    flags = parser.parse_args()
    (flags.out / "scores").mkdir(parents=True, exist_ok=True)
    scorer_of = functools.cache(lambda model: Scorer(flags.data, flags.out, model))
    for name in flags.rows:
        for seed in flags.seeds or range(RECIPES[name].seeds):
            measure(name, seed, flags.data, flags.out, scorer_of)
    runs = [json.loads(file.read_text()) for file in sorted(flags.out.glob("scores/*.json"))]
    print(report.table(runs))


if __name__ == "__main__":
    main()
