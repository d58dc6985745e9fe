"""Starting a run, and reading what it left."""

import json
import os
import subprocess
import sys
import tempfile
import time

import pytest
import safetensors.numpy

from kgplm_jax.main import main

HIDE_PYTORCH = """
from importlib.machinery import PathFinder
PathFinder.find_spec = lambda name, *more, find=PathFinder.find_spec: (
    None if name == "torch" else find(name, *more)
)
"""
_MAIN = HIDE_PYTORCH + "import runpy, sys; {}; runpy.run_module('kgplm_jax.main', None, '__main__')"


def start(arguments, devices=4, first="pass", **environment):
    """The command in a process of its own, as a user without PyTorch has it."""
    import jax

    environment = {
        **os.environ,
        "JAX_NUM_CPU_DEVICES": str(devices),
        "JAX_COMPILATION_CACHE_DIR": jax.config.jax_compilation_cache_dir,
        **environment,
    }
    command = [sys.executable, "-c", _MAIN.format(first), *arguments]
    log = tempfile.TemporaryFile("w+")  # noqa: SIM115 (`ended` closes it; a pipe could fill up)
    process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
    process.log = log
    return process


def ended(process, status=0):
    """All that the process printed."""
    try:
        process.wait(timeout=900)
    finally:
        process.kill()
    with process.log as log:
        log.seek(0)
        output = log.read()
    assert process.returncode == status, output
    return output


def wait_until(happened, process):
    while not happened():
        assert process.poll() is None, ended(process)
        time.sleep(0.002)


def logged(workdir, key):
    file = workdir / "metrics.jsonl"
    lines = file.read_text().splitlines(True) if file.exists() else []
    entries = (json.loads(line) for line in lines if line.endswith("\n"))
    return [entry[key] for entry in entries if key in entry]


def exported_weights(workdir):
    return safetensors.numpy.load_file(workdir / "export" / "model.safetensors")


def read(file):
    text = file.read_text()
    return list(map(json.loads, text.splitlines())) if file.suffix == ".jsonl" else json.loads(text)


def mistake(arguments, command=main):
    """The message of a command that must end in one line."""
    with pytest.raises(SystemExit) as stop:
        command(arguments)
    assert stop.value.code.startswith("error: ")
    assert "\n" not in stop.value.code
    return stop.value.code
