"""The bar chart of a probe's P@1 by relation."""

from collections.abc import Mapping

import matplotlib
from matplotlib.patches import Patch

from kgplm_jax.probing.report import RelationScores, without_subsets
from kgplm_jax.reporting.charts import STYLE, Chart, shorten

MOST_RELATIONS = 100


@matplotlib.rc_context(STYLE)
def draw(runs: Mapping[str, list[RelationScores]]) -> Chart:
    """Draws P@1 by relation, with one bar per run. Multi-token answers get their own panel."""
    tables = [without_subsets(rows) for rows in runs.values()]
    everything = [row for rows in tables for row in rows]
    templates: dict[tuple[str, str], str] = {}
    for row in sorted(tables[0], key=lambda row: (row.set, -row.p_at_1)) + everything:
        templates.setdefault((row.set.rstrip("*"), row.relation), row.template)
    lines = {key: line for line, key in enumerate(list(templates)[:MOST_RELATIONS])}
    panels = sorted({row.set.endswith("*") for row in everything})

    height = 1.3 + len(lines) * (0.1 + 0.11 * len(runs))
    chart = Chart((6 + 2.5 * len(panels), height), dpi=110, layout="constrained")
    grid = chart.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)[0]
    thickness = 0.8 / len(runs)
    for axes, starred in zip(grid, panels, strict=True):
        for number, rows in enumerate(tables):
            scores = {
                lines[key] + (number + 0.5) * thickness - 0.4: row.p_at_1
                for row in rows
                if row.set.endswith("*") == starred
                if (key := (row.set.rstrip("*"), row.relation)) in lines
            }
            bars = axes.barh(list(scores), list(scores.values()), thickness, color=f"C{number}")
            axes.bar_label(bars, fmt="%.1f", padding=2, fontsize=7)
        is_mixed = any(row.mrr is None for row in everything if not row.set.endswith("*"))
        length = "several tokens" if starred else "any length" if is_mixed else "one token"
        axes.set_title(f"Answers of {length}")
        axes.set(xlabel="P@1 (%)", xlim=(0, 110), ylim=(len(lines) - 0.5, -0.5))
        axes.grid(axis="x")
    labels = [_label(name, relation, templates[name, relation]) for name, relation in lines]
    grid[0].set_yticks(range(len(lines)), labels)
    keys = [Patch(color=f"C{number}") for number in range(len(runs))]
    cut = f"The first {len(lines)} of {len(templates)}" if len(lines) < len(templates) else None
    chart.legend(keys, list(map(shorten, runs)), loc="outside upper right", ncols=2, title=cut)
    return chart


def _label(name: str, relation: str, template: str) -> str:
    """A cloze sentence has no template, and a table's relation may be the template itself."""
    title = name if relation == template else f"{name} {relation}".strip()
    return shorten(f"{title}:  {template}" if template else title)
