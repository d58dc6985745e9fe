"""The style of our charts, and the curves of a training run. Neither needs a display."""

import io
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import MaxNLocator

from kgplm_jax.reporting.display import HEADLINES, printable
from kgplm_jax.workdir.folder import Workdir

_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")  # Okabe and Ito's
_TITLES = {
    "generator_loss": "Generator's loss",
    "discriminator_loss": "Discriminator's loss",
    "lm_loss": "Language model's loss",
    "masked_lm_loss": "Masked-LM loss",
    "p_at_1": "P@1 (%)",
    "ranked_accuracy": "Ranked accuracy (%)",
    "points": "Gain in P@1 (points)",
    "f1": "F1 (%)",
    "accuracy": "Accuracy (%)",
}
_STORED = "stored/points"
_GAINS = {"stored/stated_gain": "stated facts", "stored/withheld_gain": "withheld facts"}
STYLE: Any = {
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

    def png(self, dpi: float | None = None) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png", dpi=dpi or self.dpi)
        return picture.getvalue()

    def _repr_png_(self) -> bytes:
        return self.png()


@matplotlib.rc_context(STYLE)
def curves(lines: list[dict[str, float]]) -> Chart:
    """Plots the losses and main scores from the lines of metrics.jsonl, each in its own panel."""
    in_order = sorted(lines, key=lambda line: line["step"] == 0)  # training gets the first colour
    keys = dict.fromkeys(key for line in in_order for key in line if key.endswith(HEADLINES))
    panels: dict[str, list[str]] = {}
    for key in keys:
        metric = key.rpartition("/")[2]
        title = _TITLES.get(metric, metric.replace("_", " ").capitalize())
        panels.setdefault(title, []).append(key)
    if any(key.endswith("_loss") for key in keys):
        panels.pop("Loss", None)  # their weighted sum
    if _STORED in keys:
        panels[_TITLES["points"]] += _GAINS
    chart = Chart((3.6 * len(panels), 3), dpi=110, layout="constrained")
    grid = chart.subplots(1, len(panels), sharex=True, squeeze=False)[0]
    for axes, (title, names) in zip(grid, panels.items(), strict=True):
        for name in names:
            points = {line["step"]: line[name] for line in lines if name in line}
            axes.plot(list(points), list(points.values()), marker="." if len(points) < 50 else "")
        if _STORED in names:
            band = [(x["step"], x[_STORED], x["stored/interval"]) for x in lines if _STORED in x]
            steps, middle, half = np.array(band).T
            axes.fill_between(steps, middle - half, middle + half, alpha=0.15, linewidth=0)
        labels = (_GAINS.get(name) or name.rpartition("/")[0] or "training" for name in names)
        axes.legend(axes.lines, list(map(shorten, labels)))
        top = 1.08 * axes.dataLim.y1 if axes.dataLim.y1 > 0 else None
        axes.set(title=title, xlabel="step", ylim=(min(0, axes.dataLim.y0), top))
        if title == "Perplexity":
            axes.set_ylim(1, None)
            axes.set_yscale("log")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.grid(axis="y")
    return chart


def save_curves(workdir: Workdir, path: Path) -> None:
    if lines := workdir.history():
        curves(lines).savefig(path)


def shorten(text: str, most: int = 64) -> str:
    return printable(text if len(text) <= most else f"{text[: most // 2]}…{text[-most // 2 + 1 :]}")
