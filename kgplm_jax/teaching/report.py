"""Shows a verdict: as one self-contained web page, and in the terminal."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from rich.console import RenderableType

from data_prep.common.errors import respelled
from data_prep.reading import Reading
from kgplm_jax.probing.lama import ProbeAnswer
from kgplm_jax.reporting import page
from kgplm_jax.reporting.display import literal
from kgplm_jax.reporting.results import numbers_table
from kgplm_jax.teaching import lesson
from kgplm_jax.teaching.earlier import Joined
from kgplm_jax.teaching.findings import Finding
from kgplm_jax.teaching.settings import TeachSettings
from kgplm_jax.teaching.statements.comparing import Pair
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


class Taught(NamedTuple):
    read: Reading | None
    whole: Joined
    is_further: bool
    conflicts: Sequence[Pair]
    dropped: Mapping[str, int]  # of the writer's wordings


def write(
    verdict: Verdict,
    config: TeachSettings,
    taught: Taught,
    workdir: Workdir,
    path: Path,
) -> None:
    page.write(
        _TEMPLATE,
        path,
        verdict=verdict,
        config=config,
        read=taught.read and taught.read.report,
        coverage=taught.read and lesson.coverage(taught.read, config),
        own_folder=respelled("--workdir"),
        taught=taught,
        statuses=Counter(each.status for each in taught.whole.statements),
        curves=page.curves(workdir.history(), _CURVES),
        examples=_examples,
    )


def _examples(finding: Finding) -> dict[str, tuple[int, list[tuple[ProbeAnswer, ProbeAnswer]]]]:
    """Returns the count and a random sample of each kind of change."""
    found = {}
    for kind, outcome in _KINDS.items():
        pairs = [pair for pair in finding.answers if (pair[0].right, pair[1].right) == outcome]
        found[kind] = len(pairs), random.Random(0).sample(pairs, min(_EXAMPLES, len(pairs)))
    return found


def for_terminal(verdict: Verdict, conflicts: Sequence[Pair] = ()) -> list[RenderableType]:
    table = numbers_table(["Set"], ["Count", "Before", "After", "Result"])
    for each in verdict.findings:
        scores = (each.number(estimate.value) for estimate in each.change[:2])
        title = f"{each.title} ({each.metric})"
        table.add_row(literal(title), f"{each.change.size:,}", *scores, each.outcome)
    scores_table: list[RenderableType] = ["", table, ""] if verdict.findings else []
    warnings = list(verdict.warnings)
    if conflicts:
        warnings.append(
            f"Statements may contradict each other: the report lists {len(conflicts):,}."
        )
    return [
        *scores_table,
        literal(verdict.headline, "bold"),
        *(literal(f"warning: {each}", "yellow") for each in warnings),
        *(literal(each, "dim") for each in verdict.advice),
    ]
