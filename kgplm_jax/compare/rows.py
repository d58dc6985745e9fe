"""Groups scores into table rows, and computes their mean and standard deviation."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from kgplm_jax.compare.scores import Score
from kgplm_jax.workdir.resuming import FREE_KEYS

Row = dict[str, list[Score]]  # by set; the scores in a list are averaged

# These settings do not change any score. data.uhn only adds sets.
_NEUTRAL = FREE_KEYS | {"seed", "data.uhn"}
_SEARCHED = {"train.learning_rate", "train.batch_size", "reading.length"}


def group(scores: Iterable[Score]) -> dict[str, Row]:
    """Returns rows by label. Runs with different settings share a row only if given one name."""
    cells: dict[tuple[str, str], list[Score]] = defaultdict(list)
    for score in scores:
        cell = cells[score.run.name or score.run.model, score.set]
        if not any(_is_copy(score, other) for other in cell):
            cell.append(score)
    rows: dict[str, Row] = defaultdict(lambda: defaultdict(list))
    for (label, name), cell in cells.items():
        keys = [] if all(score.run.name for score in cell) else _differences(cell)
        for score in cell:
            own = ", ".join(f"{key}={_shown(score, key)}" for key in keys)
            rows[f"{label} ({own})" if own else label][name].append(score)
    return {label: dict(row) for label, row in rows.items()}


def warnings(rows: dict[str, Row]) -> list[str]:
    """Returns a warning for each mean that is not over different seeds of the same settings."""
    found = []
    for label, row in rows.items():
        for cell in row.values():
            if keys := _differences(cell):
                found.append(f"The mean for {label} is over runs that differ in {', '.join(keys)}.")
            elif len({score.run.seed for score in cell}) < len(cell):
                found.append(f"The mean for {label} is over runs that do not differ in their seed.")
    return list(dict.fromkeys(found))


def summary(row: Row, name: str, metric: str) -> str:
    return _spread([each.metrics[metric] for each in row.get(name, []) if metric in each.metrics])


def interval(row: Row, name: str, metric: str) -> str:
    """Returns ` (low to high)` for a single run that gives an interval, and else nothing."""
    cell, ends = row.get(name, []), (f"{metric}_low", f"{metric}_high")
    if len(cell) != 1 or not cell[0].metrics.keys() >= set(ends):
        return ""
    return " ({:.1f} to {:.1f})".format(*map(cell[0].metrics.__getitem__, ends))


def average(row: Row, sets: Sequence[str], metric: str) -> str:
    """Averages over `sets`; empty if one is missing. Adds ± if all sets have the same seeds."""
    cells = [
        sorted(
            ((each.run.seed, each.run.model), each.metrics[metric])
            for each in row.get(name, [])
            if metric in each.metrics
        )
        for name in sets
    ]
    if not all(cells):
        return ""
    seeds = [[seed for seed, _ in cell] for cell in cells]
    values = [[value for _, value in cell] for cell in cells]
    if all(each == sorted(set(seeds[0])) for each in seeds):
        return _spread([_mean(across) for across in zip(*values, strict=True)])
    return _spread([_mean([_mean(each) for each in values])])


def _spread(values: Sequence[float]) -> str:
    """Formats the values as `mean ± standard deviation (n=count)`."""
    if not values:
        return ""
    if all(isinstance(each, int) and each == values[0] for each in values):
        return str(values[0])  # a count
    mean, count = _mean(values), len(values)
    if count == 1:
        return f"{mean:.2f}"
    deviation = math.hypot(*(each - mean for each in values)) / math.sqrt(count - 1)
    return f"{mean:.2f} ± {deviation:.2f} (n={count})"


def _mean(values: Sequence[float]) -> float:
    return sum(values) / len(values)


def _is_copy(one: Score, other: Score) -> bool:
    """Detects a copied run folder. Counting it twice would shrink the standard deviation."""
    alike = one.run.seed == other.run.seed and one.metrics == other.metrics
    return alike and not _differences([one, other])


def _differences(cell: list[Score]) -> list[str]:
    """Returns the settings that differ. As in resuming, a key that an old run lacks is ignored."""
    values: dict[str, list[Any]] = defaultdict(list)
    for score in cell:
        for key, value in _settings(score).items():
            values[key].append(value)
    return [key for key, found in values.items() if any(each != found[0] for each in found)]


def _settings(score: Score) -> dict[str, Any]:
    settings = score.run.settings | {"model.name": score.run.model, "size": score.size}
    if settings.get("grid.run"):
        idle = _SEARCHED
    else:
        idle = {key for key in settings if key.startswith("grid.") and key != "grid.run"}
    return {key: value for key, value in settings.items() if key not in _NEUTRAL | idle}


def _shown(score: Score, key: str) -> str:
    value = str(_settings(score).get(key, "-"))
    return value[:8] if key.endswith("fingerprint") else value
