"""`seeds` for the jobs that have no test of it in their own folder."""

import shutil
import statistics
from pathlib import Path

import numpy as np
import pytest

import kgplm_jax
from tests.make_format_files import RUNS
from tests.runs import exported_weights, read

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["qa", "gpt_pretrain", "gpt_finetune"])
def test_each_seed_is_the_run_that_it_would_be_alone(name, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "format_1", tmp_path / "copy"))
    preset, settings = RUNS[name]
    found = kgplm_jax.run(preset, "both", settings | {"seeds": 2})
    alone = kgplm_jax.run(preset, "alone", settings | {"seed": 1})
    runs = [read(Path(f"both/seed-{seed}/results.json")) for seed in range(2)]
    assert runs[1] == alone
    set_name, scores = next(iter(alone.items()))
    metric = next(iter(scores))
    values = [each[set_name][metric] for each in runs]
    assert found[f"{set_name}/mean"][metric] == pytest.approx(statistics.mean(values))
    assert found[f"{set_name}/sd"][metric] == pytest.approx(statistics.stdev(values))
    assert kgplm_jax.run(preset, "both", settings | {"seeds": 2}) == found


def test_a_lesson_with_two_seeds_is_asked_and_goes_on_like_any(tiny_model, tmp_path):
    (tmp_path / "a.txt").write_text("Ann Berg was born in Oslo. Bo Karsk sings in Lima.")
    keys = {"train.steps": 2, "probe.general": False, "model.dtype": "float32"}
    run = tmp_path / "run"
    export = kgplm_jax.teach(
        tmp_path / "a.txt", run, model=tiny_model, settings=keys | {"seeds": 2}
    )
    np.testing.assert_equal(exported_weights(run), exported_weights(run / "seed-0"))
    assert "Oslo" in read(run / "kgplm_names.json")["names"] and (run / "report.html").exists()
    (tmp_path / "b.txt").write_text("Cy Vale left Ulm.")
    kgplm_jax.teach(tmp_path / "b.txt", tmp_path / "next", model=export, settings=keys)
    assert {"Oslo", "Ulm"} <= set(read(tmp_path / "next/kgplm_names.json")["names"])
