"""The declared versions, and the notebooks' install cell with stand-ins for pip and nvidia-smi."""

import importlib.metadata
import importlib.util
import json
import os
import subprocess
import sys
import tomllib
import types
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
SOURCE = "/content/kgplm-jax"
T4, T4_OLD_DRIVER, V100 = "580.82.07, 7.5", "550.54.15, 7.5", "580.82.07, 7.0"
CUDA_12, CUDA_13 = "jax-cuda12-plugin", "jax_cuda13_plugin"  # names are written both ways


def declared():
    lines = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    return {each.name: each.specifier for each in map(Requirement, lines)}


def test_every_dependency_has_a_floor():
    floors = {name for name, spec in declared().items() if any(s.operator == ">=" for s in spec)}
    assert floors == set(declared())


@pytest.mark.parametrize("broken", ["protobuf==5.29.6", "flax==0.12.0", "jax==0.12.2"])
def test_versions_that_cannot_work_are_ruled_out(broken):
    name, version = broken.split("==")
    assert version not in declared()[name]


def test_the_locked_versions_are_within_the_declared_ones():
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    locked = dict(line.split("==") for line in lines if not line.startswith("#"))
    assert [name for name, spec in declared().items() if locked[name] not in spec] == []


def install_cell(notebook):
    cells = json.loads((ROOT / "notebooks" / notebook).read_text())["cells"]
    (cell,) = [cell for cell in cells if "install" in cell["metadata"].get("tags", ())]
    return "".join(cell["source"])


class Runtime:
    """A kernel that has `packages`, and in which pip only notes what it is asked."""

    def __init__(self, monkeypatch):
        self.packages, self.gpu, self.pip_status, self.replaces = [], None, 0, None
        self.commands, self.variables = [], {}
        self._monkeypatch = monkeypatch

    def run_cell(self):
        with self._monkeypatch.context() as patch:
            patch.setattr(importlib.util, "find_spec", lambda name: name in self.packages)
            patch.setattr(importlib.metadata, "distributions", self._distributions)
            patch.setattr(subprocess, "run", self._pip)
            patch.setattr(subprocess, "check_output", self._nvidia_smi)
            exec(install_cell("teach.ipynb"), self.variables)

    def _distributions(self):
        return [types.SimpleNamespace(name=name) for name in self.packages]

    def _nvidia_smi(self, command, **_):
        assert command[0] == "nvidia-smi"
        if not isinstance(self.gpu, str):
            raise self.gpu or FileNotFoundError
        return f"{self.gpu}\n{self.gpu}\n"

    def _pip(self, command, **_):
        assert command[:3] == [sys.executable, "-m", "pip"]
        self.commands.append([word for word in command[3:] if not word.startswith("--")])
        if not self.pip_status:
            self.packages.append("kgplm_jax")
        if self.replaces:
            os.utime(self.replaces, (0, 0))
        return subprocess.CompletedProcess(command, self.pip_status, "", "No such folder")


@pytest.fixture
def runtime(monkeypatch):
    return Runtime(monkeypatch)


def test_both_notebooks_install_alike():
    assert install_cell("probe.ipynb") == install_cell("teach.ipynb")


@pytest.mark.parametrize(
    ("packages", "gpu", "jax"),
    [
        ([], None, "jax"),
        ([], subprocess.CalledProcessError(9, "nvidia-smi"), "jax"),
        (["libtpu"], None, "jax[tpu]"),
        ([CUDA_12], T4, "jax[cuda12]"),
        ([CUDA_13], T4, "jax[cuda13]"),
        ([CUDA_12], None, "jax[cuda12-local]"),
        ([], T4, "jax[cuda13]"),
        ([], T4_OLD_DRIVER, "jax[cuda12]"),
        ([], V100, "jax[cuda12]"),
    ],
)
def test_jax_is_chosen_for_the_runtime(runtime, packages, gpu, jax):
    runtime.packages, runtime.gpu = list(packages), gpu
    runtime.run_cell()
    assert runtime.commands == [["install", SOURCE, jax]]


def test_of_two_cuda_plugins_one_is_removed(runtime):
    runtime.packages, runtime.gpu = [CUDA_12, CUDA_13], T4
    runtime.run_cell()
    assert runtime.commands == [
        ["uninstall", "jax-cuda13-plugin", "jax-cuda13-pjrt"],
        ["install", SOURCE, "jax[cuda12]"],
    ]


def test_nothing_is_installed_twice(runtime):
    runtime.run_cell()
    runtime.run_cell()
    assert len(runtime.commands) == 1


def test_a_failure_of_pip_stops_the_notebook(runtime):
    runtime.pip_status = 1
    with pytest.raises(RuntimeError, match=r"(?s)SOURCE.*No such folder"):
        runtime.run_cell()


def test_a_replaced_module_stops_the_notebook_until_a_restart(runtime, tmp_path, monkeypatch):
    module = types.ModuleType("imported_early")
    module.__file__ = runtime.replaces = str(tmp_path / "imported_early.py")
    Path(module.__file__).touch()
    monkeypatch.setitem(sys.modules, module.__name__, module)
    for _ in range(2):
        with pytest.raises(RuntimeError, match="Restart session"):
            runtime.run_cell()
    runtime.variables.clear()
    runtime.run_cell()
    assert len(runtime.commands) == 1
