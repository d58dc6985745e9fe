"""Charts of a probe and of a training run. They need no display, and no state of pyplot's."""

import io
from collections.abc import Mapping
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.rcsetup import cycler
from matplotlib.ticker import MaxNLocator

from kgplm_jax.display import HEADLINES, printable
from kgplm_jax.evaluation.report import Relation, without_subsets

MOST_RELATIONS = 100
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")  # Okabe and Ito's
_TITLES = {
    "generator_loss": "Generator's loss",
    "discriminator_loss": "Discriminator's loss",
    "lm_loss": "Language model's loss",
    "p_at_1": "P@1 (%)",
    "f1": "F1 (%)",
    "accuracy": "Accuracy (%)",
}
_STYLE: Any = {
    "text.parse_math": False,  # a name may hold dollar signs
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=_COLOURS),
    "grid.color": "0.9",
    "legend.frameon": False,
}


class Chart(Figure):
    """A figure that a notebook shows, whether or not pyplot was imported."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


@matplotlib.rc_context(_STYLE)
def by_relation(runs: Mapping[str, list[Relation]]) -> Chart:
    """P@1 of each relation, a bar for each run. Answers of several pieces get their own panel."""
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
        axes.set_title(f"Answers of {'several pieces' if starred else 'one piece'}")
        axes.set(xlabel="P@1 (%)", xlim=(0, 110), ylim=(len(lines) - 0.5, -0.5))
        axes.grid(axis="x")
    labels = [
        _short(f"{name} {relation}:  {templates[name, relation]}") for name, relation in lines
    ]
    grid[0].set_yticks(range(len(lines)), labels)
    keys = [Patch(color=f"C{number}") for number in range(len(runs))]
    cut = f"The first {len(lines)} of {len(templates)}" if len(lines) < len(templates) else None
    chart.legend(keys, list(map(_short, runs)), loc="outside upper right", ncols=2, title=cut)
    return chart


@matplotlib.rc_context(_STYLE)
def curves(lines: list[dict[str, float]]) -> Chart:
    """The losses and the main scores in the lines of metrics.jsonl: a panel for each."""
    keys = dict.fromkeys(key for line in lines for key in line if key.endswith(HEADLINES))
    panels: dict[str, list[str]] = {}
    for key in keys:
        metric = key.rpartition("/")[2]
        title = _TITLES.get(metric, metric.replace("_", " ").capitalize())
        panels.setdefault(title, []).append(key)
    if any(key.endswith("_loss") for key in keys):
        del panels["Loss"]  # their weighted sum
    chart = Chart((3.6 * len(panels), 3), dpi=110, layout="constrained")
    grid = chart.subplots(1, len(panels), sharex=True, squeeze=False)[0]
    for axes, (title, names) in zip(grid, panels.items(), strict=True):
        for name in names:
            points = {line["step"]: line[name] for line in lines if name in line}
            axes.plot(list(points), list(points.values()), marker="." if len(points) < 50 else "")
        axes.legend(axes.lines, [_short(name.rpartition("/")[0] or "training") for name in names])
        axes.set(title=title, xlabel="step", ylim=(min(0, axes.dataLim.y0), None))
        if title == "Perplexity":
            axes.set_ylim(1, None)
            axes.set_yscale("log")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.grid(axis="y")
    return chart


def _short(text: str, most: int = 64) -> str:
    return printable(text if len(text) <= most else f"{text[: most // 2]}…{text[-most // 2 + 1 :]}")
