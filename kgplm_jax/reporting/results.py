"""Saves and prints the results of any job. It imports no JAX."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rich.console import Console, RenderableType
from rich.table import Column, Table
from rich.text import Text

from data_prep.common.plain_text import printable
from kgplm_jax.reporting import stored
from kgplm_jax.reporting.display import literal
from kgplm_jax.workdir.folder import Results, Workdir

SkipCounts = Mapping[str, Mapping[str, int]]  # by set, then by reason


@dataclass(frozen=True)
class Outcome:
    """A job's results, with the files to save and the text to print."""

    results: Results
    files: Mapping[str, Any] = field(default_factory=dict)  # as `Workdir.save` takes them
    skipped: SkipCounts | None = None  # for skipped.json
    shown: Sequence[RenderableType] | None = None  # None: a table of results, and what was skipped


def save(outcome: Outcome, workdir: Workdir, more_files: Mapping[str, Any]) -> None:
    """Saves the files. results.json is written last, so it marks a finished run."""
    files = {**outcome.files, **more_files}
    if outcome.skipped is not None:
        files["skipped.json"] = {name: why for name, why in outcome.skipped.items() if why}
    workdir.save(files)
    workdir.save({workdir.results.name: outcome.results})


def show(outcome: Outcome) -> None:
    usual = [*scores_table(outcome.results), *map(literal, describe_skips(outcome.skipped or {}))]
    for part in usual if outcome.shown is None else outcome.shown:
        Console().print(_lines(part) if isinstance(part, str) else part, soft_wrap=True)
    for line in stored.describe(outcome.results):
        Console().print(literal(line, "bold"), soft_wrap=True)


def _lines(text: str) -> Text:
    return Text(printable(text, keep="\n"))


def scores_table(results: Results) -> list[RenderableType]:
    """Returns a list with one table, or an empty list if there are no results."""
    keys = list(dict.fromkeys(key for scores in results.values() for key in scores))
    table = numbers_table(["Set"], [key.replace("_", "\n") for key in keys])
    for name, scores in results.items():
        table.add_row(literal(name), *(_number(scores.get(key)) for key in keys))
    return [table] if results else []


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:.2f}"


def numbers_table(names: list[str], numbers: list[str]) -> Table:
    columns = [Column(_lines(name), overflow="fold") for name in names]
    columns += [Column(_lines(name), justify="right", no_wrap=True) for name in numbers]
    return Table(*columns, box=None, pad_edge=False, padding=(0, 1, 0, 0))


def describe_skips(skipped: SkipCounts, word: str = "Skipped") -> list[str]:
    return [
        f"{word} in {name}: " + ", ".join(f"{count:,} {why}" for why, count in reasons.items())
        for name, reasons in skipped.items()
        if reasons
    ]
