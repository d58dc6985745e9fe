"""The table of scores, with intervals for the differences between runs that share a seed."""

import json
import statistics
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks.downstream.recipes import NONE, PLAIN, RECIPES
from benchmarks.downstream.tasks import TASKS
from kgplm_jax.reporting import markdown

ByRecipe = dict[str, dict[int, float]]  # and then by seed
Scores = dict[str, ByRecipe]  # by task


def read(out: Path) -> Scores:
    found: Scores = {task: defaultdict(dict) for task in TASKS}
    for file in sorted(out.glob("scores/*/*/*.json")):
        task, recipe = file.parts[-3:-1]
        found[task][recipe][int(file.stem)] = json.loads(file.read_text())["score"]
    return found


def ranked(scores: ByRecipe) -> list[str]:
    """Returns each preset's best recipe, the best first, by the seeds that all of them have."""
    names = [name for name in RECIPES if name in scores]
    seeds = set.intersection(*(set(scores[name]) for name in names))
    best = {}
    for name in sorted(names, key=lambda name: -sum(scores[name][seed] for seed in seeds)):
        best.setdefault(RECIPES[name].preset, name)
    return list(best.values())


def gain(by_task: list[ByRecipe], recipe: str, other: str) -> tuple[float, float] | None:
    """Returns the mean over tasks of the paired differences, and half of its 95% interval.

    The variance is pooled over the tasks, which are taken as given.
    """
    pairs = [(each.get(recipe, {}), each.get(other, {})) for each in by_task]
    changes = [np.array([a[seed] - b[seed] for seed in a if seed in b]) for a, b in pairs]
    if recipe == other or min(map(len, changes)) < 2:
        return None
    freedom = sum(len(each) - 1 for each in changes)
    variance = sum(each.var() * len(each) for each in changes) / freedom
    error = (variance * sum(1 / len(each) for each in changes)) ** 0.5 / len(changes)
    return statistics.fmean(each.mean() for each in changes), stats.t.ppf(0.975, freedom) * error


def table(scores: Scores) -> str:
    groups = {task: [task] for task in TASKS} | {"confirming": TASKS[1:], "all": TASKS}
    rows = [["Tasks", "Recipe", "Seeds", "Score", f"Over {NONE}", f"Over {PLAIN}"]]
    for title, names in groups.items():
        by_task = [scores[name] for name in names]
        for recipe in (name for name in by_task[0] if all(name in each for each in by_task)):
            own = [list(each[recipe].values()) for each in by_task]
            gains = (gain(by_task, recipe, other) for other in (NONE, PLAIN))
            mean = statistics.fmean(map(statistics.fmean, own))
            cells = ["{:+.1f} ± {:.1f}".format(*each) if each else "" for each in gains]
            rows.append([title, recipe, str(sum(map(len, own))), f"{mean:.1f}", *cells])
    return markdown.table(rows, 2)
