"""Tables and charts of the runs that have finished."""

import json
from collections import Counter, defaultdict

import matplotlib
import numpy as np

from benchmarks.paper.runs import SIDES, START, Bench, Run
from kgplm_jax.reporting import charts
from kgplm_jax.reporting.published import LAMA, LAMA_FACTS

IN_PAPER = {"kgplm_two_tower": "KgPLM_T", "kgplm_pipeline": "KgPLM_P", "wklm": "WKLM‡"}
PLAIN_SETS = [name for name in LAMA_FACTS if not name.startswith("UHN")]  # each fact once
CONTROL = "roberta_plus"

Scores = dict  # a file of `Bench.finish`


def p_at_1(seeds: list[Scores], side: str, name: str) -> float:
    """LAMA's mean over relations, and then the mean over seeds."""
    by_relation = defaultdict(list)
    for scores in seeds:
        for relation, right, _ in scores["answers"][side].get(name, []):
            by_relation[relation].append(right)
    return 100 * np.mean([np.mean(each) for each in by_relation.values()] or [np.nan])


def rights(seeds: list[Scores], side: str) -> np.ndarray:
    """For every fact, the percentage of seeds that answer it."""
    sets = [scores["answers"][side] for scores in seeds]
    return 100 * np.mean([[f[1] for n in PLAIN_SETS for f in own.get(n, [])] for own in sets], 0)


def stored(seeds: list[Scores], reference: list[Scores]) -> tuple[float, float]:
    """The gain over `reference` on seen facts minus that on unseen ones, and its standard error."""
    seen, unseen = (rights(seeds, side) - rights(reference, side) for side in SIDES)
    error = np.sqrt(seen.var(ddof=1) / len(seen) + unseen.var(ddof=1) / len(unseen))
    return seen.mean() - unseen.mean(), error


def write(bench: Bench) -> str:
    """Saves table.md and a chart in the benchmark's folder. Returns the tables."""
    rows = defaultdict(list)
    for run in Run(START), *bench.scale.runs:
        if bench.file(run).exists():
            rows[run.row].append(json.loads(bench.file(run).read_bytes()))
    tables = [*(_sets(rows, side) for side in SIDES), _storage(rows)]
    _gains(rows).savefig(bench.out / "gains.png")
    (bench.out / "table.md").write_text("\n\n".join(tables) + "\n", encoding="utf-8")
    return "\n\n".join(tables)


def _table(head: list[str], rows: list[list]) -> str:
    lines = [head, ["---", *["--:"] * (len(head) - 1)], *rows]
    cells = ([f"{c:.1f}" if isinstance(c, float) else str(c) for c in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def _interval(value: float, error: float) -> str:
    return f"{value:+.1f} ± {1.96 * error:.1f}"


def _sets(rows: dict[str, list[Scores]], side: str) -> str:
    counts = Counter({name: len(each) for name, each in rows[START][0]["answers"][side].items()})
    body = [[row, *(p_at_1(own, side, name) for name in LAMA_FACTS)] for row, own in rows.items()]
    head = [f"P@1, {side}", *(name.replace("*", r"\*") for name in LAMA_FACTS)]
    return _table(head, [["facts", *(f"{counts[name]:,}" for name in LAMA_FACTS)], *body])


def _storage(rows: dict[str, list[Scores]]) -> str:
    body = [
        [
            row,
            *(rights(own, side).mean() for side in SIDES),
            _interval(*stored(own, rows[START])),
            ", ".join(f"{stored([each], rows[START])[0]:+.1f}" for each in own),
            _interval(*stored(own, rows[CONTROL])) if row != CONTROL in rows else "",
            ", ".join(f"{each['tokens_per_second']:,.0f}" for each in own),
        ]
        for row, own in rows.items()
        if row != START
    ]
    start = [START, *(rights(rows[START], side).mean() for side in SIDES), *[""] * 4]
    head = ["All facts", "Seen", "Unseen", "Stored", "By seed", "Over the control", "Tokens/s"]
    return _table(head, [start, *body])


@matplotlib.rc_context(charts.STYLE)
def _gains(rows: dict[str, list[Scores]]) -> charts.Chart:
    trained = [row for row in rows if row != START and "-" not in row]  # those of five epochs
    chart = charts.Chart((1.2 + 2.1 * max(2, len(trained)), 3.6), dpi=110, layout="constrained")
    grid = chart.subplots(1, len(trained) or 1, sharex=True, sharey=True, squeeze=False)[0]
    places, legend = np.arange(len(LAMA_FACTS)), {}
    for axes, row in zip(grid, trained, strict=False):
        bars = {
            f"ours, {side} facts": [
                p_at_1(rows[row], side, name) - p_at_1(rows[START], side, name)
                for name in LAMA_FACTS
            ]
            for side in SIDES
        }
        if theirs := LAMA.get(IN_PAPER.get(row, "")):
            base = LAMA["RoBERTa-base"]
            bars["the paper, full size"] = [float(theirs[n]) - float(base[n]) for n in LAMA_FACTS]
        for number, (label, gains) in enumerate(bars.items()):
            legend[label] = axes.barh(places + 0.27 * (number - 1), gains, 0.27)
        axes.set(title=row, yticks=places, yticklabels=LAMA_FACTS, ylim=(len(places) - 0.5, -0.5))
        axes.axvline(0, color="0.3", linewidth=0.8)
        axes.grid(axis="x")
    chart.supxlabel("Gain in P@1 over the starting model, in points", fontsize=9)
    chart.legend(legend.values(), legend, loc="outside upper center", ncols=3)
    return chart
