"""Shows a verdict: as one self-contained web page, and in the terminal."""

import random
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from rich.console import RenderableType

from data_prep.common.errors import respelled
from kgplm_jax.lessons import comparing
from kgplm_jax.lessons.lesson import Lesson
from kgplm_jax.probing.lama import ProbeAnswer
from kgplm_jax.reporting import page
from kgplm_jax.reporting.display import literal
from kgplm_jax.reporting.results import numbers_table
from kgplm_jax.teaching.findings import Finding
from kgplm_jax.teaching.settings import TeachSettings
from kgplm_jax.teaching.verdict import Verdict
from kgplm_jax.workdir.folder import Workdir

_TEMPLATE = Path(__file__).with_name("report.html.jinja")
_EXAMPLES = 6  # of each kind, for each set
_KINDS = {"Gained": (False, True), "Lost": (True, False), "Still wrong": (False, False)}
_CURVES = {
    "p_at_1": "P@1 (%)",
    "asked": "Asked (%)",
    "masked_lm_loss": "Loss on general text",
    "generator_loss": "Loss",
}


class Report(NamedTuple):
    verdict: Verdict
    config: TeachSettings
    lesson: Lesson | None
    conflicts: list[comparing.Pair]

    @classmethod
    def of(cls, verdict: Verdict, config: TeachSettings, lesson: Lesson | None) -> "Report":
        conflicts = comparing.contradictions(lesson.statements) if lesson else []
        return cls(verdict, config, lesson, conflicts)

    def write(self, workdir: Workdir, path: Path) -> None:
        page.write(
            _TEMPLATE,
            path,
            **self._asdict(),
            own_folder=respelled("--workdir"),
            statuses=Counter(x.status for x in (self.lesson.statements if self.lesson else ())),
            curves=page.curves(workdir.history(), _CURVES),
            examples=_examples,
        )

    def for_terminal(self) -> list[RenderableType]:
        verdict, table = (
            self.verdict,
            numbers_table(["Set"], ["Count", "Before", "After", "Result"]),
        )
        for each in verdict.findings:
            scores = (each.number(estimate.value) for estimate in each.change[:2])
            title = f"{each.title} ({each.metric})"
            table.add_row(literal(title), f"{each.change.size:,}", *scores, each.outcome)
        scores_table: list[RenderableType] = ["", table, ""] if verdict.findings else []
        warnings, advice = list(verdict.warnings), list(verdict.advice)
        if count := len(self.conflicts):
            warnings.append(f"Statements may contradict each other: the report lists {count:,}.")
        if self.lesson and self.lesson.changes and self.lesson.changes.related:
            advice[:0] = ["The report has earlier statements on the same names. Check they hold."]
        return [
            *scores_table,
            literal(verdict.headline, "bold"),
            *(literal(f"warning: {each}", "yellow") for each in warnings),
            *(literal(each, "dim") for each in advice),
        ]


def _examples(finding: Finding) -> dict[str, tuple[int, list[tuple[ProbeAnswer, ProbeAnswer]]]]:
    """Returns the count and a random sample of each kind of change."""
    found = {}
    for kind, outcome in _KINDS.items():
        pairs = [pair for pair in finding.answers if (pair[0].right, pair[1].right) == outcome]
        found[kind] = len(pairs), random.Random(0).sample(pairs, min(_EXAMPLES, len(pairs)))
    return found
