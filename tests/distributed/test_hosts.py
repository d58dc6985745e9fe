"""Two real processes of two devices each, on loopback, against one process of four."""

import json
import shutil
import socket

import filelock
import numpy as np
import pytest

from kgplm_jax.api.samples import FACTS
from kgplm_jax.main import main
from tests.runs import ended, exported_weights, logged, read, start, wait_until
from tests.samples import adapt_and_classify

pytestmark = pytest.mark.slow

COUNT_READS = (
    "import atexit; from data_prep.corpus import Rows; reads, read = [], Rows.record; "
    "Rows.record = lambda self, index: (reads.append(self._split), read(self, index))[1]; "
    "atexit.register(lambda: print('rows read:', reads.count('train')))"
)


def free_address():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{free.getsockname()[1]}"


def start_both(flags, workdir, second=None, second_workdir=None, homes=(".", "."), **changes):
    address = free_address()
    changes |= {"mesh__processes": 2, "mesh__coordinator": address, "mesh__fsdp": 4}
    return [
        start(
            flags(folder, mesh__process=number, **changes | (own or {})),
            devices=2,
            first=f"import os; os.chdir({str(homes[number])!r}); {COUNT_READS}",
            JAX_COORDINATOR_BIND_ADDRESS=address,
            JAX_COMPILATION_CACHE_DIR="",
        )
        for number, folder, own in [(0, workdir, None), (1, second_workdir or workdir, second)]
    ]


def assert_close_runs(workdir, finished):
    assert logged(workdir, "step") == list(range(1, 13))
    for key in ("generator_loss", "discriminator_loss", "validation/loss"):
        np.testing.assert_allclose(logged(workdir, key), logged(finished, key), rtol=1e-4)
    for name, expected in exported_weights(finished).items():
        np.testing.assert_allclose(
            exported_weights(workdir)[name], expected, atol=1e-3, err_msg=name
        )


def test_two_processes_go_on_from_one_and_read_their_own_rows_only(flags, finished, tmp_path):
    workdir = shutil.copytree(finished, tmp_path / "run")
    for folder in ("checkpoints/12", "export", "tensorboard"):
        shutil.rmtree(workdir / folder)
    lead, other = map(ended, start_both(flags, workdir, probe__path=FACTS))
    assert "Resuming after step 10" in lead
    assert "step 12/12" in lead
    assert "step 12/12" not in other
    assert "rows read: 8\n" in lead
    assert "rows read: 8\n" in other
    assert len(list((workdir / "tensorboard").iterdir())) == 1
    assert json.loads((workdir / "results.json").read_text())["Sample"]["facts"] > 0
    assert_close_runs(workdir, finished)


def test_two_processes_adapt_documents_and_keep_the_best_classifier(tiny_model, tmp_path):
    mesh = {"mesh.processes": 2, "mesh.coordinator": (address := free_address()), "mesh.fsdp": 2}
    adapt, classify = adapt_and_classify(tmp_path, tiny_model, tmp_path, **mesh)
    environment = {"JAX_COORDINATOR_BIND_ADDRESS": address, "JAX_COMPILATION_CACHE_DIR": ""}
    processes = []
    for own in (["--config.mesh.process=0"], ["--config.mesh.process=1"]):
        first = f"import kgplm_jax.main; kgplm_jax.main.main({adapt + own!r})"
        processes.append(start([*classify, "--config.seeds=1", *own], 1, first, **environment))
    lead, other = map(ended, processes)
    assert "The report is" in lead and "The report is" not in other
    best, results = (read(tmp_path / "classify" / name) for name in ("best.json", "results.json"))
    assert best["step"] < 40
    assert results["dev"]["accuracy"] + results["dev"]["macro_f1"] == pytest.approx(
        2 * best["score"]
    )


def test_sigterm_to_one_process_stops_both_and_one_process_goes_on(flags, finished, tmp_path):
    processes = start_both(flags, tmp_path)
    wait_until(lambda: logged(tmp_path, "step"), processes[0])
    processes[1].terminate()
    assert "SIGTERM: saving step" in ended(processes[0], 143)
    ended(processes[1], 143)
    assert (tmp_path / "checkpoints" / str(logged(tmp_path, "step")[-1])).exists()
    main(flags(tmp_path))
    assert_close_runs(tmp_path, finished)


def test_a_mistake_that_one_process_meets_ends_both(flags, tmp_path):
    with filelock.FileLock(tmp_path / ".lock"):
        for process in start_both(flags, tmp_path):
            assert "in use by another run" in ended(process, 1)
    for process in start_both(flags, tmp_path, second={"seed": 1}):
        assert "differ in their settings" in ended(process, 1)
    for process in start_both(flags, tmp_path, second_workdir=tmp_path / "elsewhere"):
        assert "do not share" in ended(process, 1)


def test_one_damaged_copy_of_the_corpus_ends_both(flags, sample_corpus, tmp_path):
    for host in ("lead", "other"):
        shutil.copytree(sample_corpus, tmp_path / host / "corpus")
    features = tmp_path / "other" / "corpus" / "features.json"
    features.write_bytes(bytes(features.stat().st_size))
    homes = tmp_path / "lead", tmp_path / "other"
    for process in start_both(flags, tmp_path / "run", homes=homes, data__path="corpus"):
        assert "the train split cannot be read" in ended(process, 1)


def test_one_unreadable_row_ends_both_with_its_message(flags, sample_corpus, tmp_path):
    for host in ("lead", "other"):
        shutil.copytree(sample_corpus, tmp_path / host / "corpus")
    (shard,) = (tmp_path / "other" / "corpus").glob("*train.array_record*")
    content = shard.read_bytes()
    shard.write_bytes(content[:200] + bytes(2000) + content[2200:])
    homes = tmp_path / "lead", tmp_path / "other"
    for process in start_both(flags, tmp_path / "run", homes=homes, data__path="corpus"):
        output = ended(process, 1)
        assert "of train cannot be read" in output
        assert "Traceback" not in output
