"""The README's commands, run from the wheel in a new environment outside the checkout.

Folders with the hub's names hold tiny models, downloads come from loopback, and runs are short.
"""

import bz2
import gzip
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import transformers
import uv

import kgplm_jax
from kgplm_jax.fetch import DATA_SETS
from tests.runs import read

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
SMALL = ROOT / "tests/format_1"

_SHORTENED = """
set -euo pipefail
python() {
    case "$*" in
        *--config=*) set -- "$@" --config.train.steps=2 --config.train.batch_size=2 ;;
    esac
    "$ENVIRONMENT/bin/python" "$@"
}
kgplm() {
    case "$1" in
        teach | adapt | classify | mrqa_single) set -- "$@" --train.steps=2 --train.batch_size=2 ;;
        fetch) set -- "$@" --url="$MIRROR" ;;
    esac
    "$ENVIRONMENT/bin/kgplm" "$@"
}
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(uv.find_uv_bin(), "build", f"--out-dir={folder}", ROOT)  # by way of the source archive
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def environment(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    run(uv.find_uv_bin(), "venv", f"--python={sys.executable}", folder, cwd=folder)
    run(uv.find_uv_bin(), "pip", "install", f"--python={folder}", wheel, cwd=folder)
    return folder


def test_the_wheel_has_all_the_source_and_nothing_else(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    source = {
        str(file.relative_to(ROOT)).replace("configs/", "kgplm_jax/configs/")
        for folder in ("kgplm_jax", "data_prep", "configs")
        for file in (ROOT / folder).rglob("*.*")
        if "__pycache__" not in file.parts
    }
    assert {name for name in names if ".dist-info/" not in name} == source
    assert any(name.endswith("/LICENSE") for name in names)


def test_neither_pytorch_nor_tensorflow_is_installed(environment):
    (packages,) = environment.glob("lib/*/site-packages")
    names = {path.name for path in packages.iterdir()}
    assert "kgplm_jax" in names and not names & {"torch", "tensorflow", "configs", "tests"}


def save_users_files(folder):
    (folder / "dump.xml.bz2").write_bytes(bz2.compress(kgplm_jax.SAMPLE_TEXT.read_bytes()))
    (folder / "my-documents").mkdir()
    (folder / "my-documents/notes.txt").write_text("Orla was born in Oslo in 1941.")
    (folder / "my-documents/page.html").write_text("<p>Tobin was born in Cairo.</p>")
    for name in ("train.csv", "dev.csv"):
        shutil.copy(SMALL / "labels.csv", folder / name)
    (folder / "domain-text").mkdir()
    (folder / "domain-text/notes.txt").write_text("Orla was born in Oslo in 1941.\n\n" * 150)
    (folder / "new.csv").write_text("text\nOslo\n")

    config = transformers.AutoConfig.from_pretrained(SMALL / "start", max_position_embeddings=514)
    for name in ("roberta-base", "distilroberta-base"):
        shutil.copytree(SMALL / "start", folder / name)
        transformers.RobertaForMaskedLM(config).save_pretrained(folder / name)


def save_downloads(folder):
    with zipfile.ZipFile(folder / "data.zip", "w") as archive:
        for file in kgplm_jax.SAMPLE_FACTS.rglob("*.jsonl"):
            archive.write(file, "data" / file.relative_to(kgplm_jax.SAMPLE_FACTS))
    for name in DATA_SETS["mrqa"].files:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(gzip.compress((SMALL / "questions.jsonl").read_bytes()))


def test_the_readmes_commands_work(environment, mirror, tmp_path):
    save_users_files(tmp_path)
    save_downloads(mirror[0])
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```", (ROOT / "README.md").read_text())
    script = "".join(block for block in blocks if not block.startswith(("make", "pip")))
    unusual = "PYTHONPATH", "PYTHONDONTWRITEBYTECODE"
    variables = {key: value for key, value in os.environ.items() if key not in unusual}
    variables |= {"ENVIRONMENT": environment, "MIRROR": mirror[1], "JAX_NUM_CPU_DEVICES": "1"}
    shown = run("bash", "-c", _SHORTENED + script, cwd=tmp_path, env=variables)

    assert "## MRQA-single" in shown and "## Scores of lama" in shown
    assert shown.count("\n| run/export ") == shown.count("\n| roberta-base ") == 2
    assert read(tmp_path / "labels/predictions.jsonl")[0]["prediction"] in ("city", "person")
    for name in ("run", "taught", "adapted", "classifier"):
        assert (tmp_path / name / "curves.png").is_file()
        assert "## Settings" in (tmp_path / name / "export/README.md").read_text()
    assert "mean ± sd" in shown
    answers = {each.get("answer") for each in read(tmp_path / "taught/statements.jsonl")}
    assert {None} < answers <= {None, "Orla", "Oslo", "1941", "Tobin", "Cairo"}
    assert "<h2>What was read" in (tmp_path / "adapted/report.html").read_text()
    assert "<h2>Before and after</h2>" in (tmp_path / "taught/report.html").read_text()
    fill = transformers.pipeline("fill-mask", model=tmp_path / "run/export")
    assert len(fill("Dante was born in <mask>.")) == 5
