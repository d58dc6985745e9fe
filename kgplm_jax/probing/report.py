"""The results of a probe, as tables and as files in a workdir. Does not import JAX."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec
from rich.console import Group
from rich.table import Table

from data_prep.common.errors import UserError
from data_prep.common.lines import numbered
from data_prep.common.plain_text import printable
from data_prep.facts.fact import Skipped
from kgplm_jax.reporting import published
from kgplm_jax.reporting.display import Shown, literal
from kgplm_jax.reporting.results import describe_skips, numbers_table
from kgplm_jax.workdir.folder import Results

RELATIONS_FILE = "relations.csv"
_FORMULA = re.compile(r"'*\s*[=+\-@]")  # what a spreadsheet would compute, or that with `'` before


class RelationScores(msgspec.Struct):
    """A row of the table by relation."""

    model: str
    set: str
    relation: str
    template: str
    facts: int
    p_at_1: float
    p_at_10: float | None = None
    mrr: float | None = None


_MAY_BE_EMPTY = "relation", "template"  # for cloze sentences
Relations = Annotated[list[RelationScores], msgspec.Meta(min_length=1)]


@dataclass(frozen=True, repr=False)
class Report(Shown):
    model: str
    results: Results
    relations: list[RelationScores]
    predictions: list[dict[str, Any]]  # one for each distinct fact
    skipped: Skipped

    def __rich__(self) -> Group:
        return Group(self._scores(), *map(literal, describe_skips(self.skipped)))

    def _scores(self) -> Table:
        in_paper = any(name in published.LAMA_FACTS for name in self.results)
        paper_columns = ["Paper:\nfacts", "RoBERTa\nbase", "KgPLM_T", "KgPLM_P"] if in_paper else []
        table = numbers_table(["Set"], ["Facts", "P@1", "P@10", "MRR", *paper_columns])
        table.title = literal(self.model, "bold")
        if any(name.endswith("*") for name in self.results):
            table.caption = "* answers of several tokens"
        for name, scores in self.results.items():
            ours = [_percent(scores.get(key)) for key in ("p_at_1", "p_at_10", "mrr")]
            paper = [literal(figure, "dim") for figure in _in_the_paper(name)]
            table.add_row(literal(name), str(scores["facts"]), *ours, *paper)
        return table

    def by_relation(self) -> Table:
        """Returns a table with a row per relation. Unlike `relations`, it omits the UHN subsets."""
        table = numbers_table(["Set", "Relation", "Template"], ["Facts", "P@1", "P@10", "MRR"])
        for row in without_subsets(self.relations):
            names = map(literal, (row.set, row.relation, row.template))
            scores = map(_percent, (row.p_at_1, row.p_at_10, row.mrr))
            table.add_row(*names, str(row.facts), *scores)
        return table

    def files(self) -> dict[str, Any]:
        text = io.StringIO()
        rows = [RelationScores.__struct_fields__, *map(msgspec.structs.astuple, self.relations)]
        csv.writer(text, lineterminator="\n").writerows(map(_escaped, row) for row in rows)
        return {RELATIONS_FILE: text.getvalue(), "predictions.jsonl": self.predictions}


def read_relations(folder: Path) -> list[RelationScores]:
    """Reads the scores by relation from the workdir of an earlier probe."""
    file = folder.expanduser() / RELATIONS_FILE
    if not file.is_file():
        raise UserError(f"baseline: {folder} has no {RELATIONS_FILE}. Give a probe's workdir.")
    try:
        rows = csv.DictReader(line for _, line in numbered(file))
        filled = [
            {key: _unescaped(cell) for key, cell in row.items() if cell or key in _MAY_BE_EMPTY}
            for row in rows
        ]
        return msgspec.convert(filled, Relations, strict=False)
    except (csv.Error, msgspec.ValidationError) as error:
        raise UserError(f"{file} is damaged ({error}). Run that probe again.") from error


def _escaped(cell: Any) -> Any:
    """Puts `'` before a text that a spreadsheet would take for a formula."""
    if not isinstance(cell, str):
        return cell
    text = printable(cell)
    return "'" + text if _FORMULA.match(text) else text


def _unescaped(cell: Any) -> Any:
    return cell.removeprefix("'") if isinstance(cell, str) and _FORMULA.match(cell) else cell


def without_subsets(relations: list[RelationScores]) -> list[RelationScores]:
    subsets = {f"UHN-{row.set}" for row in relations}
    return [row for row in relations if row.set not in subsets]


def _in_the_paper(name: str) -> list[str]:
    if name not in published.LAMA_FACTS:
        return []
    scores = (published.LAMA[model][name] for model in ("RoBERTa-base", "KgPLM_T", "KgPLM_P"))
    return [str(published.LAMA_FACTS[name]), *scores]


def _percent(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}"
