"""Checkpoints, logs and exports on a full disk, and checkpoints that are cut short."""

import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from etils import epath
from tensorboardX.proto.event_pb2 import Event, SessionLog

from data_prep.common.errors import UserError
from kgplm_jax.training import checkpoint
from kgplm_jax.training.checkpoint import Checkpoints
from kgplm_jax.training.logging import TrainingLog
from kgplm_jax.workdir.folder import Workdir

# A process of its own, whose files may not grow past a limit. It prints each error.
ON_A_FULL_DISK = """
import resource, sys, pathlib, jax, numpy
from data_prep.common.errors import UserError
from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.training import checkpoint, logging, setup
from kgplm_jax.workdir.folder import Workdir

workdir, source = Workdir(pathlib.Path("run")), Pretrained.find(sys.argv[1])
model = jax.device_put(weights.load(source))

def save():
    with checkpoint.Checkpoints(workdir.checkpoints, 2) as checkpoints:
        checkpoints.save(1, model)

def log():
    with logging.TrainingLog(workdir, 0, 500) as log:
        for step in range(500):
            log.write(step, dict.fromkeys("abcdefgh", 1))

export = lambda: setup.export(model, source, workdir)
for limit, write in (2_000, save), (2_000, log), (2_000, export), (80_000, export):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    try:
        write()
    except UserError as error:
        print(error)
"""


@pytest.mark.slow
def test_a_full_disk_gives_one_line_for_each_kind_of_file(tiny_model, tmp_path):
    (tmp_path / "run").mkdir()
    # Without -B, Python would leave truncated bytecode in its installation.
    command = [sys.executable, "-B", "-c", ON_A_FULL_DISK, tiny_model]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    done = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600
    )
    assert [line for line in done.stderr.splitlines() if line[:5] != "step "] == []
    places = [f"A checkpoint in {tmp_path}/run/checkpoints", "The logs in run", *["run/export"] * 2]
    for place, line in zip(places, done.stdout.splitlines(), strict=True):
        assert line.startswith(f"{place} could not be written: File too large. Make room")
    assert not any((tmp_path / "run").glob("*export*"))


def test_a_checkpoint_that_is_cut_short_is_called_that(tmp_path):
    def state():
        return jax.device_put({"weights": np.random.default_rng(0).random((64, 64), np.float32)})

    with Checkpoints(epath.Path(tmp_path / "whole"), 2) as checkpoints:
        checkpoints.save(1, state())
    for number, pattern in enumerate(["_METADATA", "manifest.ocdbt", "ocdbt.process_0/d/*"]):
        folder = shutil.copytree(tmp_path / "whole", tmp_path / str(number))
        for file in (folder / "1" / "default").glob(pattern):
            os.truncate(file, file.stat().st_size // 2)
        with (
            Checkpoints(epath.Path(folder), 2) as checkpoints,
            pytest.raises(UserError, match=r"1 cannot be read: .* cut short .* to start again"),
        ):
            checkpoints.resume(state())


def test_tensorboard_gets_each_value_and_drops_repeated_steps(tmp_path):
    with TrainingLog(Workdir(tmp_path), 4, 9) as log:
        log.write(5, {"dev/loss": 0.5})
    (file,) = (tmp_path / "tensorboard").glob("events.out.tfevents.*")
    records, events = file.read_bytes(), []
    while records:  # each is a length, its checksum, an event, and its checksum
        (size,) = struct.unpack_from("Q", records)
        events.append(Event.FromString(records[12 : 12 + size]))
        records = records[16 + size :]
    _, start, scalar = events
    assert (start.step, start.session_log.status) == (5, SessionLog.START)
    (value,) = scalar.summary.value
    assert (scalar.step, value.tag, value.simple_value) == (5, "dev/loss", 0.5)


def test_by_default_a_checkpoint_is_due_when_saving_costs_a_hundredth(tmp_path, monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(checkpoint, "time", SimpleNamespace(monotonic=lambda: clock.now))
    stored = checkpoint._stored

    def slowly(state):
        clock.now += 5
        return stored(state)

    def is_due_at(seconds):
        clock.now = seconds
        return checkpoints.is_due(7)

    monkeypatch.setattr(checkpoint, "_stored", slowly)
    with Checkpoints(epath.Path(tmp_path), 2) as checkpoints:
        assert [is_due_at(119), is_due_at(120)] == [False, True]
        checkpoints.save(1, jax.device_put({"weights": np.ones(3)}))
    assert [is_due_at(120 + 499), is_due_at(120 + 500)] == [False, True]
