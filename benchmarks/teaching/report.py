"""The teaching benchmark's table, and its chart of learning against forgetting."""

from statistics import fmean

import matplotlib

from benchmarks.teaching.recipes import ABLATIONS, COMPARISON, CONFIRMATIONS, MIXES, START
from kgplm_jax.reporting import charts, markdown

_COLUMNS = {"taught": 1, "untaught": 1, "old": 1, "loss": 2, "minutes": 1, "cpu_minutes": 1}
_VARIANTS = [*MIXES["teach"], *ABLATIONS]
_ORDER = [START, *COMPARISON, *_VARIANTS]
_ORDER += [row for name in CONFIRMATIONS for row in (f"{name}, before", name, *MIXES.get(name, ()))]


def _by_row(runs):
    rows = {name: [run for run in runs if run["row"] == name] for name in _ORDER}
    return {name: own for name, own in rows.items() if own}


def _cell(runs, key, digits):
    if not (values := [run[key] for run in runs if key in run]):
        return ""
    spread = f" ({min(values):.{digits}f}–{max(values):.{digits}f})" if len(values) > 1 else ""
    return f"{fmean(values):.{digits}f}{spread}"


def table(runs):
    columns = _COLUMNS | {"second lesson": 1}
    rows = [
        [name, str(len(own)), *(_cell(own, *column) for column in columns.items())]
        for name, own in _by_row(runs).items()
    ]
    return markdown.table([["", "seeds", *columns], *rows])


@matplotlib.rc_context(charts.STYLE)
def chart(runs):
    rows = {k: v for k, v in _by_row(runs).items() if k in (START, *COMPARISON, *_VARIANTS)}
    rows = {name: own for name, own in rows.items() if " at " not in name}
    figure = charts.Chart((10, 4), dpi=110, layout="constrained")
    labels = {"old": "P@1 on old facts", "loss": "Loss on general text (reversed)"}
    for axes, (key, label) in zip(figure.subplots(1, 2, sharey=True), labels.items(), strict=True):
        for number, (name, own) in enumerate(rows.items()):
            colour = "C2" if name in ABLATIONS else "C0" if name.startswith("teach") else "C5"
            colour, x = "0.3" if name == START else colour, fmean(run[key] for run in own)
            y, letter = fmean(run["taught"] for run in own), chr(ord("A") + number)
            axes.plot([run[key] for run in own], [run["taught"] for run in own], ".", color=colour)
            axes.plot(x, y, "o", color=colour, markersize=12, label=f"{letter}  {name}")
            axes.text(x, y, letter, ha="center", va="center_baseline", color="white", weight="bold")
            if name == START:
                axes.axvline(x, color="0.8", zorder=0)
        axes.set(xlabel=label, ylim=(-3, 90))
    figure.axes[0].set_ylabel("P@1 on taught facts")
    figure.axes[1].invert_xaxis()
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right", markerscale=0.6)
    figure.suptitle("Up: more is learnt. Right: less is forgotten.", fontsize=10)
    return figure
