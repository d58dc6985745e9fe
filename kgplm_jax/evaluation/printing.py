"""Scores and skipped examples, as any job prints and saves them. No JAX here."""

from collections.abc import Mapping

from rich.console import Console
from rich.table import Column, Table

from kgplm_jax.display import literal
from kgplm_jax.workdir import Results, Workdir, write_json

Counts = Mapping[str, Mapping[str, int]]  # by set and reason


def print_scores(results: Results, skipped: Counts | None = None) -> None:
    keys = list(dict.fromkeys(key for scores in results.values() for key in scores))
    table = numbers_table(["Set"], [key.replace("_", "\n") for key in keys])
    for name, scores in results.items():
        table.add_row(literal(name), *(_number(scores.get(key)) for key in keys))
    for part in [table] * bool(results) + [*map(literal, describe_skips(skipped or {}))]:
        Console().print(part)


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:.2f}"


def numbers_table(names: list[str], numbers: list[str]) -> Table:
    columns = [Column(name, overflow="fold") for name in names]
    columns += [Column(name, justify="right", no_wrap=True) for name in numbers]
    return Table(*columns, box=None, pad_edge=False, padding=(0, 1, 0, 0))


def describe_skips(skipped: Counts, word: str = "Skipped") -> list[str]:
    return [
        f"{word} in {name}: " + ", ".join(f"{count:,} {why}" for why, count in reasons.items())
        for name, reasons in skipped.items()
        if reasons
    ]


def write_skips(workdir: Workdir, skipped: Counts) -> None:
    write_json(workdir.path / "skipped.json", {name: why for name, why in skipped.items() if why})
