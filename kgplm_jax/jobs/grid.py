"""The paper's search over rates, batch sizes and lengths. Each setting is a run in a subfolder."""

import itertools
import sys
from collections.abc import Callable

from msgspec.structs import replace

from kgplm_jax import hosts
from kgplm_jax.config import QA
from kgplm_jax.workdir import Results, Workdir, replace_text, write_json

TABLE = "grid.md"


def settings(config: QA) -> dict[str, QA]:
    """Each run's config, by the name of its folder."""
    grid = config.grid
    if not grid.run:
        return {"": config}
    return {
        f"rate-{rate:g}_batch-{size}_length-{length}": replace(
            config,
            train=replace(config.train, learning_rate=rate, batch_size=size),
            reading=replace(config.reading, length=length),
            grid=replace(grid, run=False),
        )
        for rate, size, length in itertools.product(
            grid.learning_rates, grid.batch_sizes, grid.lengths
        )
    }


def search(
    runs: dict[str, QA], workdir: Workdir, finetune: Callable[[QA, Workdir], Results]
) -> Results:
    """Finishes every run, and copies the best one's export, answers and results to `workdir`."""
    found = {}
    with hosts.together():
        if hosts.leads():
            write_json(workdir.inner, list(runs))
            workdir.sync()
    for number, (name, config) in enumerate(runs.items(), 1):
        if hosts.leads():
            print(f"Run {number} of {len(runs)}: {name}", file=sys.stderr)
        with Workdir.at(workdir.home / name) as own:
            finetune(config, own)
            found[name] = own.read(own.best)
            if hosts.leads() and own.has_checkpoints():
                own.checkpoints.rmtree()  # three times the size of the export
    winner = max(found, key=lambda name: found[name]["f1"])
    results = found[winner]["results"]
    with hosts.together():
        if hosts.leads():
            best = workdir.home / winner
            workdir.export.mkdir(exist_ok=True)
            for file in (best / workdir.export.name).iterdir():
                file.copy(workdir.export / file.name, overwrite=True)
            for file in best.glob("predictions*.json"):
                file.copy(workdir.path / file.name, overwrite=True)
            replace_text(workdir.path / TABLE, _table(runs, found, winner))
            workdir.sync()
            write_json(workdir.results, results)
    return results


def _table(runs: dict[str, QA], found: dict[str, dict], winner: str) -> str:
    lines = ["| Rate | Batch | Length | Step | Selection F1 | EM | F1 | |", "|---" * 8 + "|"]
    for name, config in runs.items():
        best = found[name]
        reported = best["results"].get("mean") or next(iter(best["results"].values()))
        tried = config.train.learning_rate, config.train.batch_size, config.reading.length
        cells = [f"{cell:g}" for cell in tried] + [str(best["step"])]
        cells += [f"{score:.2f}" for score in (best["f1"], reported["exact_match"], reported["f1"])]
        lines.append(f"| {' | '.join(cells)} | {'chosen' * (name == winner)} |")
    return "\n".join(lines) + "\n"
