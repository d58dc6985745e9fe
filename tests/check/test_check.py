import json
import subprocess
import sys

import pytest

from benchmarks.step_speed.__main__ import heats
from kgplm_jax.check import __main__ as check
from tests.runs import mistake


def report(folder):
    assert [file.name for file in folder.iterdir()] == ["check.json"]
    return json.loads((folder / "check.json").read_text())


@pytest.mark.slow
def test_every_part_passes_on_a_cpu_without_the_hub(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "empty"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "1")
    check.main(["--out", str(tmp_path / "out")])
    found = report(tmp_path / "out")
    parts = found["parts"]
    assert list(parts) == list(check.CURES) and {"flax", "protobuf"} <= set(found["versions"])
    assert all(0 < error < 0.02 for error in parts["kernels"]["errors"].values())
    assert parts["precision"]["gap"] > 0 and parts["resuming"]["gap"] == 0
    assert parts["decoder"]["generated_per_second"] > 0 and parts["decoder"]["gap"] < 1e-3
    assert "fused layers" in parts["kernels"]["errors"]
    assert 0 < parts["start"]["fill_seconds"] < parts["start"]["teach_seconds"]
    assert parts["speed"]["mfu"] > 0 and parts["speed"]["peak_gigabytes"] > 0.5


def test_a_failed_part_names_its_cure_and_the_next_still_runs(tmp_path, monkeypatch, capsys):
    def run(command, **options):
        if "kernels" in command:
            command = [sys.executable, "-c", "import os; print('driver says no'); os.abort()"]
        return real(command, **options)

    real = subprocess.run
    monkeypatch.setattr(subprocess, "run", run)
    with pytest.raises(SystemExit, match="1"):
        check.main(["--out", str(tmp_path), "--parts", "kernels", "devices"])
    parts = report(tmp_path)["parts"]
    assert (parts["kernels"]["ok"], parts["devices"]["ok"]) == (False, True)
    assert "signal 6" in parts["kernels"]["summary"]
    assert "model.attention=plain" in capsys.readouterr().out


def test_someone_elses_file_is_kept(tmp_path):
    (tmp_path / "check.json").write_text("{}")
    assert "not written by" in mistake(["--out", str(tmp_path)], check.main)
    assert report(tmp_path) == {}


def test_contestants_never_share_an_accelerator():
    workers = {"ours": 1, "tuned": 2}
    assert heats(workers, "gpu") == [{"ours": 1}, {"tuned": 2}]
    assert heats(workers, "cpu") == [workers]


def test_importing_any_module_starts_no_backend():
    program = """
import importlib, pkgutil, kgplm_jax
for module in pkgutil.walk_packages(kgplm_jax.__path__, "kgplm_jax."):
    importlib.import_module(module.name)
from jax._src import xla_bridge
assert not xla_bridge.backends_are_initialized()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
