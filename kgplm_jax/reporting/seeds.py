"""The scores of a job that was trained with several seeds: their mean and their spread."""

import statistics
from collections.abc import Mapping
from typing import Any

from kgplm_jax.reporting import markdown, stored
from kgplm_jax.workdir.folder import Results

TABLE = "seeds.md"

Runs = Mapping[str, Mapping[str, Any]]  # as `inner.complete` returns them


def results(runs: Runs, exported: str) -> Results:
    """Returns the exported run's, with `SET/mean` and `SET/sd`. `stored` is the mean itself."""
    found = dict(runs[exported]["results"])
    for (name, metric), values in _scores(runs).items():
        found.setdefault(f"{name}/mean", {})[metric] = statistics.fmean(values)
        found.setdefault(f"{name}/sd", {})[metric] = _deviation(values)
    if stored.SET in found:
        found[stored.SET] = found[stored.SET] | found[f"{stored.SET}/mean"]
    return found


def table(runs: Runs, exported: str) -> str:
    rows = [["Score", "mean ± sd", *(name + ", exported" * (name == exported) for name in runs)]]
    for key, values in _scores(runs).items():
        spread = f"{statistics.fmean(values):.2f} ± {_deviation(values):.2f}"
        rows.append([markdown.escape(" ".join(key)), spread, *(f"{x:.2f}" for x in values)])
    if "step" in runs[exported]:
        rows.append(["step", "", *(str(each["step"]) for each in runs.values())])
    return markdown.table(rows, 1) + "\n"


def _scores(runs: Runs) -> dict[tuple[str, str], list[float]]:
    """Returns each score that all runs have. A whole number is a count, and no score."""
    every = [each["results"] for each in runs.values()]
    return {
        (name, metric): [each[name][metric] for each in every]
        for name, scores in every[0].items()
        for metric, value in scores.items()
        if isinstance(value, float) and all(metric in each.get(name, ()) for each in every)
    }


def _deviation(values: list[float]) -> float:
    mean = statistics.fmean(values)  # unlike `statistics.stdev`, this takes a score that is NaN
    return (sum((each - mean) ** 2 for each in values) / (len(values) - 1)) ** 0.5
