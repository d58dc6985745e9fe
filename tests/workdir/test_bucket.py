"""Corpus and work folder at gs:// paths. Every client is pointed at an emulator on loopback."""

import http.server
import json
import socket
import time
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from etils import epath
from gcp_storage_emulator.handlers import objects
from gcp_storage_emulator.server import create_server
from google.auth.credentials import AnonymousCredentials
from google.cloud import storage

import kgplm_jax
from data_prep.common.errors import UserError
from kgplm_jax import main
from kgplm_jax.workdir import bucket, folder
from tests.runs import ended, exported_weights, logged, start, wait_until
from tests.samples import adapt_and_classify


@pytest.fixture
def emulator(tmp_path, monkeypatch):
    """The emulator's bucket, and the environment of a process that uses it."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    environment = {
        "STORAGE_EMULATOR_HOST": url,  # gcsfs
        "FSSPEC_GCS_TOKEN": "anon",
        "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
        "CLOUD_STORAGE_EMULATOR_ENDPOINT": url,  # ArrayRecord
        "TENSORSTORE_GCS_HTTP_URL": url,
        "TENSORSTORE_GCS_HTTP_VERSION": "1.1",
        "TENSORSTORE_GCS_BACKEND": "gcs",
        "GOOGLE_AUTH_TOKEN_FOR_TESTING": "none",
        "GCE_METADATA_ROOT": f"127.0.0.1:{port}",
        "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path / "none.json"),  # so Orbax asks nobody
    }
    download = objects.download

    def with_generation(request, response, store, *rest):
        """The real service sends this header, and TensorStore needs it."""
        download(request, response, store)
        if response.status < 300:
            found = store.get_file_obj("ours", request.params["object_id"])
            response["x-goog-generation"] = found["generation"]

    monkeypatch.setattr(objects, "download", with_generation)
    monkeypatch.setattr(http.server.HTTPServer, "request_queue_size", 512)
    with create_server("127.0.0.1", port, in_memory=True, default_bucket="ours"):
        client = storage.Client(
            "ours", AnonymousCredentials(), client_options={"api_endpoint": url}
        )
        yield client.bucket("ours"), environment


@pytest.mark.slow
def test_a_run_in_a_bucket_is_killed_and_goes_on(
    flags, finished, sample_corpus, emulator, tmp_path
):
    remote, environment = emulator
    for file in filter(lambda file: file.is_file(), sample_corpus.rglob("*")):
        remote.blob(f"corpus/{file.relative_to(sample_corpus)}").upload_from_filename(file)
    command = flags("gs://ours/run", data__path="gs://ours/corpus")
    # A file call that took the address for a relative path would leave a folder "gs:" here.
    first = f"import os; os.chdir({str(tmp_path)!r})"
    first += "; from kgplm_jax.workdir import bucket; bucket.RENEW_SECONDS = 1"

    process = start(command, first=first, **environment)
    saved = remote.blob("run/checkpoints/5/commit_success.txt")
    wait_until(lambda: time.sleep(0.1) or saved.exists(), process)
    process.kill()
    ended(process, -9)
    assert "Resuming after step" in ended(start(command, first=first, **environment))

    assert not any(tmp_path.iterdir())
    names = {blob.name.removeprefix("run/") for blob in remote.list_blobs(prefix="run/")}
    assert {"config.json", "results.json", "export/config.json", "export/tokenizer.json"} <= names
    assert ".lock" not in names
    assert any(name.startswith("tensorboard/events") for name in names)
    remote.blob("run/metrics.jsonl").download_to_filename(tmp_path / "metrics.jsonl")
    assert logged(tmp_path, "step") == list(range(1, 13))
    assert logged(tmp_path, "loss") == logged(finished, "loss")
    exported = remote.blob("run/export/model.safetensors").download_as_bytes()
    np.testing.assert_equal(safetensors.numpy.load(exported), exported_weights(finished))


@pytest.mark.slow
def test_adapt_and_several_seeds_run_in_a_bucket(tiny_model, emulator, tmp_path):
    remote, environment = emulator
    adapt, classify = adapt_and_classify(tmp_path, tiny_model, "gs://ours")
    first = f"import kgplm_jax.main; kgplm_jax.main.main({adapt!r})"
    assert "mean ± sd" in ended(start(classify, first=first, **environment))
    names = {blob.name for blob in remote.list_blobs()}
    assert {"adapt/report.html", "adapt/corpus/corpus.json", "classify/export/config.json"} <= names
    assert json.loads(remote.blob("classify/seed-0/best.json").download_as_bytes())["step"] < 40


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Makes mirrors of one folder, which stands in for the bucket."""
    monkeypatch.setattr(bucket, "RENEW_SECONDS", 0.5)
    (tmp_path / "remote").mkdir()

    def write_whole(path, text):
        """In a bucket, a reader never sees an object half written."""
        (tmp_path / "upload").write_text(text)
        (tmp_path / "upload").replace(path)

    monkeypatch.setattr(type(epath.Path(tmp_path)), "write_text", write_whole)

    def make(name):
        (tmp_path / name).mkdir()
        return bucket.Mirror(tmp_path / name, epath.Path(tmp_path / "remote"))

    return make


def test_a_live_lease_refuses_a_second_run_and_a_dead_one_lapses(mirror):
    first, second = mirror("first"), mirror("second")
    with first.held(), pytest.raises(UserError, match="in use by another run"), second.held():
        pass
    (first.remote / ".lock").write_text("a killed run")
    with second.held():
        (second.local / "metrics.jsonl").write_text("written last")
    assert [file.name for file in second.remote.iterdir()] == ["metrics.jsonl"]


def test_of_two_runs_that_start_together_only_one_gets_the_lease(mirror, monkeypatch):
    first, second = mirror("first"), mirror("second")
    monkeypatch.setattr(second, "_read_lease", lambda: "")  # it looked before the first one wrote
    with first.held(), pytest.raises(UserError, match="in use by another run"), second.held():
        pass


def test_a_folder_that_cannot_be_written_is_named(mirror):
    run = mirror("run")
    run.remote.rmdir()
    with pytest.raises(UserError, match=r"cannot write to .*remote"), run.held():
        pass


def test_a_run_that_lost_its_lease_writes_nothing_more(mirror, monkeypatch):
    monkeypatch.setattr(bucket.Mirror, "_renew", lambda self: None)  # as if it had been frozen
    run = mirror("run")
    with pytest.raises(UserError, match="in use by another run"), run.held():
        (run.remote / ".lock").write_text("its successor")
        (run.local / "metrics.jsonl").write_text("stale")
    assert [file.read_text() for file in run.remote.iterdir()] == ["its successor"]


def test_teach_returns_the_exports_address_in_the_bucket(monkeypatch, tmp_path):
    monkeypatch.setattr(main, "run", lambda *_: {})
    assert str(kgplm_jax.teach("corpus", "gs://ours/run")) == "gs://ours/run/export"
    assert kgplm_jax.teach("corpus", tmp_path) == tmp_path / "export"


def test_an_address_that_lost_a_slash_does_not_become_a_local_folder():
    with pytest.raises(UserError, match="Give gs://BUCKET/FOLDER as a string"):
        kgplm_jax.curves(Path("gs://ours/run"))


def test_curves_reads_the_log_from_the_bucket(monkeypatch, tmp_path):
    (tmp_path / "metrics.jsonl").write_text('{"step": 1, "loss": 2.5}\n')
    monkeypatch.setattr(folder, "Mirror", lambda local, _: bucket.Mirror(local, tmp_path))
    monkeypatch.setattr("kgplm_jax.reporting.charts.curves", lambda lines: lines)
    assert kgplm_jax.curves("gs://ours/run") == [{"step": 1, "loss": 2.5}]
