"""The teaching benchmark's table."""

from statistics import fmean

from benchmarks.teaching.recipes import ABLATIONS, COMPARISON, CONFIRMATIONS, START
from kgplm_jax.reporting import markdown

_COLUMNS = dict.fromkeys(["taught", "plain questions", "with names", "untaught", "old"], 1)
_COLUMNS |= {"within the reply": 1, "neighbours": 1, "instructions": 0, "common questions": 0}
_COLUMNS |= {"loss": 2, "learnt": 1, "minutes": 1, "cpu_minutes": 1}
_ORDER = [START, *COMPARISON, *ABLATIONS]
_ORDER += [row for name in CONFIRMATIONS for row in (f"{name}, before", name)]


def _by_row(runs):
    rows = {name: [run for run in runs if run["row"] == name] for name in _ORDER}
    return {name: own for name, own in rows.items() if own}


def _cell(runs, key, digits):
    if not (values := [run[key] for run in runs if key in run]):
        return ""
    spread = f" ({min(values):.{digits}f}–{max(values):.{digits}f})" if len(values) > 1 else ""
    return f"{fmean(values):.{digits}f}{spread}"


def table(runs):
    rows = [
        [name, str(len(own)), *(_cell(own, *column) for column in _COLUMNS.items())]
        for name, own in _by_row(runs).items()
    ]
    return markdown.table([["", "seeds", *_COLUMNS], *rows])
