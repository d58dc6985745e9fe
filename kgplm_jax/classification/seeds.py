"""Trains a classifier with several seeds, and says how far its scores can be trusted."""

import statistics
from collections.abc import Callable

from msgspec.structs import replace
from rich.console import RenderableType

from kgplm_jax.classification.settings import ClassifySettings
from kgplm_jax.reporting import markdown
from kgplm_jax.reporting.display import literal
from kgplm_jax.reporting.results import Outcome, describe_skips, scores_table
from kgplm_jax.workdir import inner
from kgplm_jax.workdir.folder import Results, Workdir

TABLE = "seeds.md"
MOST = 100
_SUMMARIES: dict[str, Callable[[list[float]], float]] = {
    "mean": statistics.fmean,
    "sd": statistics.stdev,
}


def train(
    config: ClassifySettings, workdir: Workdir, run: Callable[[ClassifySettings, Workdir], None]
) -> Results:
    """Returns the exported seed's results, and `SET/mean` and `SET/sd` over all seeds."""
    numbers = range(config.seed, config.seed + config.seeds)
    runs = {f"seed-{seed}": replace(config, seed=seed, seeds=1) for seed in numbers}
    found = inner.complete(runs, workdir, run)
    # With select=last, no score chooses anything, so it is the first.
    winner = max(found, key=lambda name: found[name]["score"] * (config.select == "best"))
    results = dict(found[winner]["results"])
    columns = {
        (name, metric): [each["results"][name][metric] for each in found.values()]
        for name, scores in results.items()
        for metric in scores
        if metric != "examples"
    }
    for (name, metric), values in columns.items():
        for summary, of in _SUMMARIES.items():
            results.setdefault(f"{name}/{summary}", {})[metric] = of(values)

    rows = [["Run", "Step", *(markdown.escape(" ".join(key)) for key in columns)]]
    for number, (name, best) in enumerate(found.items()):
        scores = (f"{values[number]:.1f}" for values in columns.values())
        rows.append([name + ", exported" * (name == winner), str(best["step"]), *scores])
    spreads = ([of(values) for of in _SUMMARIES.values()] for values in columns.values())
    rows.append(["mean ± sd", "", *(f"{mean:.1f} ± {sd:.1f}" for mean, sd in spreads)])
    workdir.save(inner.files_of(winner, workdir) | {TABLE: markdown.table(rows, 1) + "\n"})
    return results


def shown(
    config: ClassifySettings, outcome: Outcome, workdir: Workdir, is_few: bool
) -> list[RenderableType]:
    notes = describe_skips(outcome.skipped or {})
    if config.seeds > 1:
        table: list[RenderableType] = [(workdir.home / TABLE).read_text()]
    else:
        table = scores_table(outcome.results)
        if config.select == "best":
            step = workdir.read(workdir.best)["step"]
            notes.append(f"Step {step:,} of {config.train.steps:,} is exported: the best on dev.")
        if table and is_few:
            notes.append("Scores vary with the seed. To see by how much, set seeds to 5.")
    if config.select == "best" and not config.data.test_path:
        notes.append("Dev chose the weights, so its score is a little high. Give data.test_path.")
    return [*table, *map(literal, notes)]
