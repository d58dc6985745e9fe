"""The paper's grid search over learning rate, batch size and length. Each run has a subfolder."""

import itertools
from collections.abc import Callable

from msgspec.structs import replace

from kgplm_jax.qa.settings import QASettings
from kgplm_jax.reporting import markdown
from kgplm_jax.workdir import inner
from kgplm_jax.workdir.folder import Results, Workdir

TABLE = "grid.md"


def settings(config: QASettings) -> dict[str, QASettings]:
    """Returns the config of each run, by the name of its folder."""
    grid = config.grid
    if not grid.run:
        return {"": config}
    combinations = itertools.product(grid.learning_rates, grid.batch_sizes, grid.lengths)
    return {
        f"rate-{rate:g}_batch-{size}_length-{length}": replace(
            config,
            train=replace(config.train, learning_rate=rate, batch_size=size),
            reading=replace(config.reading, length=length),
            grid=replace(grid, run=False),
        )
        for rate, size, length in combinations
    }


def search(
    config: QASettings, workdir: Workdir, finetune: Callable[[QASettings, Workdir], None]
) -> Results:
    """Completes every run, then copies the export and predictions of the best one to `workdir`."""
    runs = settings(config)
    found = inner.complete(runs, workdir, finetune)
    winner = max(found, key=lambda name: found[name]["f1"])
    workdir.save(inner.files_of(winner, workdir) | {TABLE: _table(runs, found, winner)})
    return found[winner]["results"]


def _table(runs: dict[str, QASettings], found: dict[str, dict], winner: str) -> str:
    rows = [["Rate", "Batch", "Length", "Step", "Selection F1", "EM", "F1", ""]]
    for name, config in runs.items():
        best = found[name]
        reported = best["results"].get("mean") or next(iter(best["results"].values()))
        tried = config.train.learning_rate, config.train.batch_size, config.reading.length
        cells = [f"{cell:g}" for cell in tried] + [str(best["step"])]
        cells += [f"{score:.2f}" for score in (best["f1"], reported["exact_match"], reported["f1"])]
        rows.append([*cells, "chosen" * (name == winner)])
    return markdown.table(rows) + "\n"
