"""Compares the probe results of several models."""

from pathlib import Path

from rich.table import Column, Table

from data_prep.common.errors import UserError
from data_prep.common.paths import PathLike
from data_prep.corpus import Corpus
from kgplm_jax.probing import relation_chart
from kgplm_jax.probing.report import Report, read_relations
from kgplm_jax.ranking.report import RankReport
from kgplm_jax.reporting import charts
from kgplm_jax.reporting.display import literal, verdict
from kgplm_jax.reporting.stored import Control, Stored, answers_of


def chart(first: Report | PathLike, *others: Report | PathLike) -> charts.Chart:
    """Charts P@1 by relation. Each run is a result of `Model.probe` or a `lama` run's workdir."""
    tables = [
        run.relations if isinstance(run, Report) else read_relations(Path(run))
        for run in (first, *others)
    ]
    names = _numbered([rows[0].model for rows in tables])
    return relation_chart.draw(dict(zip(names, tables, strict=True)))


def side_by_side(first: Report, *others: Report, most: int = 50) -> Table:
    """Returns a table of each model's answers to up to `most` shared facts, evenly spaced."""
    reports = [first, *others]
    answers = [
        {(line["question"], line["answer"]): line for line in report.predictions}
        for report in reports
    ]
    shared = [fact for fact in answers[0] if all(fact in each for each in answers)]
    if not shared:
        raise UserError("These probes have no fact in common. Give each model the same facts.")
    names = _numbered([report.model for report in reports])
    table = Table("Question", "Answer", *(Column(literal(name)) for name in names), box=None)
    if len(shared) > most:
        table.caption = f"{most} of {len(shared):,} facts"
        shared = [shared[number * len(shared) // most] for number in range(most)]
    for fact in shared:
        cells = (verdict(each[fact]["prediction"], each[fact]["right"]) for each in answers)
        table.add_row(*map(literal, fact), *cells)
    return table


def stored(
    corpus: PathLike, after: Report | RankReport, before: Report | RankReport | None = None
) -> Stored:
    """Compares the facts that `corpus` states with those that it withholds.

    `after` and `before` are the same probe of the trained model, and of the one it started from.
    """
    answers = [answers_of(each.predictions) for each in (after, before) if each]
    shared = set(answers[0]).intersection(*answers)
    control = Control.of(Corpus(corpus), (each[:2] for each in shared))
    return Stored(control.results(*answers))


def _numbered(names: list[str]) -> list[str]:
    return [f"{name} ({n})" if names.count(name) > 1 else name for n, name in enumerate(names, 1)]
