"""The programs of docs/experiments.md, as a user would run them."""

import base64
import http.server
import json
import os
import re
import shutil
import subprocess
import sys
import threading
from collections import defaultdict
from pathlib import Path

import pytest

from data_prep.corpus import Corpus
from kgplm_jax.main import main
from tests.runs import logged, mistake, read

pytestmark = pytest.mark.slow

PROGRAMS = defaultdict(str)
PAGE = (Path(__file__).parents[1] / "docs/experiments.md").read_text()
for name, code in re.findall(r"(?s)```python\n# (\S+)\n(.*?)```", PAGE):
    PROGRAMS[name] += code


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name, code in PROGRAMS.items():
        (tmp_path / name).write_text(code)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield tmp_path
    sys.modules.pop("my_file", None)


def test_objectives_of_ones_own_train_with_no_edit_to_the_source(folder, flags):
    main(flags("doubled", objective__scheme="my_file:Doubled", train__steps=1))
    losses = (logged(folder / "doubled", f"{x}loss") for x in ("", "generator_", "discriminator_"))
    (loss,), (generator,), (discriminator,) = losses
    assert loss == pytest.approx(2 * generator + 25 * discriminator)

    scheme = f"{folder}/my_file.py:SpansTwice"
    main(flags("twice", "roberta_plus", objective__scheme=scheme, retention__replay_weight=1))
    before, after = (
        read(folder / "twice" / x)["validation"] for x in ("before.json", "results.json")
    )
    assert after["masked_lm_loss"] < before["masked_lm_loss"]
    assert str(folder) not in (folder / "twice/export/README.md").read_text()


@pytest.mark.parametrize(
    ("scheme", "message"),
    [
        ("doubled", "my_file:MyTask"),
        ("no_file:Task", "No module named"),
        ("my_file:Mean", "a subclass of"),
        ("my_file:PretrainingTask", "has no loss_weights or prepare or measure"),
    ],
)
def test_an_objective_that_cannot_be_used_is_named(folder, flags, scheme, message):
    assert message in mistake(flags("run", objective__scheme=scheme))


@pytest.fixture
def hub():
    """Has the calls of an upload, and keeps the files of its commit."""
    files = {}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body, url = self.rfile.read(int(self.headers["Content-Length"])), address
            reply = {"url": f"{url}/my-name/my-model", "commitOid": "0" * 40}
            reply["commitUrl"] = f"{reply['url']}/commit/{reply['commitOid']}"
            if "/preupload/" in self.path:
                mode = {"uploadMode": "regular", "shouldIgnore": False}
                reply = {"files": [each | mode for each in json.loads(body)["files"]]}
            if "/commit/" in self.path:
                sent = (
                    x["value"] for x in map(json.loads, body.splitlines()) if x["key"] == "file"
                )
                files.update({each["path"]: base64.b64decode(each["content"]) for each in sent})
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield (address := f"http://127.0.0.1:{server.server_port}"), files
        server.shutdown()


def run(program, address, **more):
    """Every address of these libraries is the mock's, and their own reporting is off."""
    settings = dict.fromkeys(["HF_ENDPOINT", "WANDB_BASE_URL"], address)
    settings["WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL"] = address
    settings |= dict.fromkeys(["WANDB_X_DISABLE_STATS", "WANDB_X_DISABLE_META"], "true")
    settings |= dict.fromkeys(["MLFLOW_DISABLE_TELEMETRY", "MLFLOW_ALLOW_FILE_STORE"], "true")
    settings |= dict.fromkeys(["HF_HUB_DISABLE_TELEMETRY", "HF_HUB_DISABLE_XET"], "1")
    settings |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "no_proxy": "127.0.0.1"}
    settings |= {"MLFLOW_TRACKING_URI": Path("mlruns").absolute().as_uri(), "HOME": os.getcwd()}
    settings |= {"HF_HOME": "hub-cache", "HF_TOKEN": "none", "HF_HUB_OFFLINE": "0", **more}
    subprocess.run([sys.executable, program], env=os.environ | settings, check=True)


def test_a_run_reaches_both_trackers_and_the_hub(folder, finished, hub):
    shutil.copytree(finished, "run", ignore=shutil.ignore_patterns("checkpoints"))
    run("track.py", hub[0])
    (losses,) = Path("mlruns").glob("*/*/metrics/generator_loss")
    found = [float(line.split()[1]) for line in losses.read_text().splitlines()]
    assert found == logged(finished, "generator_loss")
    (offline,) = Path("wandb").glob("offline-run-*/*.wandb")
    assert offline.read_bytes().count(b"discriminator_accuracy") >= len(found)

    run("upload.py", hub[0])
    assert hub[1] == {file.name: file.read_bytes() for file in Path("run/export").iterdir()}


def test_a_data_set_becomes_a_corpus(folder, tiny_model, hub):
    shutil.copytree(tiny_model, "roberta-base")
    Path("my-name/my-texts").mkdir(parents=True)
    records = (json.dumps({"id": n, "text": f"Ann left Oslo in {1900 + n}."}) for n in range(9))
    Path("my-name/my-texts/train.jsonl").write_text("\n".join(records))
    run("build.py", hub[0], HF_HUB_OFFLINE="1")
    assert Corpus("corpus").report().articles == 9
