"""The statistics of Table 3 in miniature, against values worked out on paper."""

import json

import pytest

from benchmarks.paper import report
from benchmarks.paper.runs import SCALES, START, Bench, Run


def scores(seen, unseen):
    """Each side is a string of answers: the first is of one relation, and the rest of another."""
    answers = {
        side: {"T-REx": [("P1" if n else "P0", mark == "1", 1) for n, mark in enumerate(marks)]}
        for side, marks in {"seen": seen, "unseen": unseen}.items()
    }
    return {"answers": answers, "tokens": 1000, "tokens_per_second": 10.0}


def test_p_at_1_is_a_mean_over_relations_and_seeds():
    assert report.p_at_1([scores("1000", "")], "seen", "T-REx") == 50
    assert report.p_at_1([scores("1000", ""), scores("1111", "")], "seen", "T-REx") == 75


def test_a_gain_on_both_sides_is_not_storage():
    start = [scores("0000", "1000")]
    assert report.stored([scores("1100", "1110")], start)[0] == 0
    value, error = report.stored([scores("1100", "1000")], start)
    assert (value, error) == (50, pytest.approx((100**2 / 3 / 4) ** 0.5))


@pytest.mark.parametrize("scale", SCALES.values())
def test_the_report_has_every_finished_run(tmp_path, scale):
    bench = Bench(tmp_path, tmp_path, scale)
    (tmp_path / "scores").mkdir()
    assert len({run.name for run in scale.runs}) == len(scale.runs)
    for run in Run(START), *scale.runs:
        seen = "0000" if run.preset == START else "1100"
        bench.file(run).write_text(json.dumps(scores(seen, "0000")))
    tables = report.write(bench)
    assert all(f"| {run.row} | 50.0 | 0.0 | +50.0 ± 56.6 |" in tables for run in scale.runs)
    assert (tmp_path / "gains.png").exists()
    assert Run("wklm").name == "wklm"  # the export is in OUT/PRESET
