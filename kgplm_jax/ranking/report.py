"""The results of ranking or of ParaRel, as a table and as files. Does not import JAX."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from rich.console import Group

from data_prep.common.files import atomic_file
from data_prep.facts.fact import Skipped
from kgplm_jax.reporting.changes import Estimate
from kgplm_jax.reporting.display import Shown, literal
from kgplm_jax.reporting.results import Outcome, describe_skips, numbers_table
from kgplm_jax.workdir.folder import Results

_HEADINGS = {
    "accuracy": "Accuracy",
    "mrr": "MRR",
    "consistency": "Consistency",
    "consistent_accuracy": "Consistent\naccuracy",
    "chance": "Chance",
    "majority": "Majority",
}


@dataclass(frozen=True, repr=False)
class RankReport(Shown):
    model: str
    results: Results
    relations: dict[str, Results]  # by set, then by relation
    predictions: list[dict[str, Any]]
    skipped: Skipped

    def __rich__(self) -> Group:
        keys = [key for key in _HEADINGS if all(key in own for own in self.results.values())]
        table = numbers_table(["Set"], ["Facts", *map(_HEADINGS.__getitem__, keys)])
        table.title, table.caption = literal(self.model, "bold"), "in percent, with 95% intervals"
        for name, own in self.results.items():
            table.add_row(literal(name), f"{own['facts']:,}", *(_cell(own, key) for key in keys))
        return Group(table, *map(literal, describe_skips(self.skipped)))

    def outcome(self) -> Outcome:
        files = {"relations.json": self.relations, "predictions.jsonl": self._write_predictions}
        return Outcome(self.results, files, self.skipped, [self])

    def _write_predictions(self, path: Path) -> None:
        """Writes line by line, because BEAR-big has tens of millions of scores."""
        with atomic_file(path) as partial, partial.open("wb") as file:
            file.writelines(msgspec.json.encode(line) + b"\n" for line in self.predictions)


def with_interval(
    key: str, shares: Sequence[float], weights: Sequence[float] | None = None
) -> dict[str, float]:
    """Returns the mean in percent as `key`, and its 95% interval as `key_low` and `key_high`."""
    return dict(
        zip((key, f"{key}_low", f"{key}_high"), Estimate.of_shares(shares, weights), strict=True)
    )


def _cell(scores: dict[str, float], key: str) -> str:
    if f"{key}_low" not in scores:
        return f"{scores[key]:.1f}"
    return f"{scores[key]:.1f}\n{scores[f'{key}_low']:.1f}–{scores[f'{key}_high']:.1f}"
