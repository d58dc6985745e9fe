"""What a run records about itself, and what it refuses. No job gets as far as JAX here."""

import json
import os
import shutil
from pathlib import Path

import pytest
import safetensors.numpy

import kgplm_jax
from kgplm_jax import jobs, presets
from kgplm_jax.reporting.results import Outcome
from kgplm_jax.workdir.folder import Workdir
from tests.make_format_files import RUNS
from tests.runs import read
from tests.test_mistakes import JOBS, MODELS

FORMAT_1 = Path(__file__).parents[1] / "format_1"


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FORMAT_1, tmp_path / "copy"))
    shutil.copytree(kgplm_jax.SAMPLE_FACTS, "facts")
    Path("notes.txt").write_text("Orla was born in Oslo.")
    Path("text.txt").write_text("Orla was born in Oslo. " * 200)
    Path("births.csv").write_text("subject,relation,object\nOrla,born,bor\nTobin,born,in")
    Path("born.txt").write_text("[X] was born in [Y].\n[X] is from [Y].")
    Path("choices.csv").write_text("question,A,B,answer\nOrla was born in,Oslo,Cairo,A")


@pytest.fixture
def run(monkeypatch):
    """Runs a job of `JOBS`, whose work is replaced by a made-up score."""

    def start(preset, workdir="out", outcome=None, **changes):
        settings = dict(each.split("=") for each in JOBS[preset].split())
        settings["model.name"] = f"{MODELS[preset]}/export"
        settings |= {key.replace("__", "."): value for key, value in changes.items()}
        job = jobs.job_class(presets.load(preset, settings))
        monkeypatch.setattr(job, "run", lambda *_: outcome or Outcome({"dev": {"f1": 1.0}}))
        monkeypatch.setattr(job, "summary_files", lambda *_: {})
        return kgplm_jax.run(preset, workdir, settings)

    return start


def change_one_weight(file):
    tensors = safetensors.numpy.load_file(file)
    max(tensors.values(), key=lambda array: array.size).flat[77] += 1
    safetensors.numpy.save_file(tensors, file, {"format": "pt"})


@pytest.mark.parametrize("preset", JOBS)
def test_a_run_is_refused_after_its_starting_weights_changed(run, preset):
    assert run(preset) == run(preset)
    before = Path("out/config.json").read_bytes()
    change_one_weight(f"{MODELS[preset]}/export/model.safetensors")
    with pytest.raises(kgplm_jax.UserError, match=r"run: model\.name had other content"):
        run(preset)
    assert Path("out/config.json").read_bytes() == before


def test_a_run_stored_without_the_record_resumes_and_gets_it():
    preset, settings = RUNS["qa"]
    assert "fingerprint" not in read(Path("qa/config.json"))["model"]
    assert kgplm_jax.run(preset, "qa", settings) == read(FORMAT_1 / "qa/results.json")
    change_one_weight("kgplm/export/model.safetensors")
    with pytest.raises(kgplm_jax.UserError, match=r"model\.name had other content"):
        kgplm_jax.run(preset, "qa", settings)


def test_keys_and_sections_that_a_stored_run_lacks_count_as_their_defaults(run):
    run("kgplm_pipeline")
    stored = read(Path("out/config.json"))
    del stored["train"]["beta2"], stored["objective"]
    Path("out/config.json").write_text(json.dumps(stored))
    for change in {"train__beta2": 0.5}, {"objective__mask_ratio": 0.5}:
        with pytest.raises(kgplm_jax.UserError, match=r"beta2 was 0\.98|mask_ratio was 0\.15"):
            run("kgplm_pipeline", **change)
    assert run("kgplm_pipeline")


@pytest.mark.parametrize("kept", [0, 100])
def test_a_truncated_config_is_called_that(run, kept):
    run("lama")
    os.truncate("out/config.json", kept)
    with pytest.raises(kgplm_jax.UserError, match=r"out/config\.json is cut short"):
        run("lama")


def test_a_file_name_that_is_not_utf_8_is_saved_and_shown_by_its_bytes(run, capsys):
    name = os.fsdecode(b"caf\xe9.txt")
    shutil.copy("notes.txt", name)
    outcome = Outcome({name: {"marked": 1}}, {"checked.jsonl": [{"set": name}]})
    for _ in range(2):
        run("fact_check", f"{name}.run", outcome, data__path=name)
    assert read(Path(f"{name}.run/config.json"))["data"]["path"] == r"caf\xe9.txt"
    assert read(Path(f"{name}.run/checked.jsonl")) == [{"set": r"caf\xe9.txt"}]
    assert r"caf\xe9.txt.run" in capsys.readouterr().out
    with pytest.raises(kgplm_jax.UserError, match=r"caf\\xe9\.txt\.2 is not valid UTF-8"):
        run("kgplm_pipeline", f"{name}.2")
    with pytest.raises(kgplm_jax.UserError, match=r"caf\\xe9\.txt\.3 is not valid UTF-8"):
        run("lama", model__name=shutil.copytree("kgplm/export", f"{name}.3"))


def test_control_characters_reach_neither_the_terminal_nor_the_model_card(run, capsys):
    from kgplm_jax.reporting import model_card

    name = "a\x1b]0;b\x07\x9b2J\u202ec"
    outcome = Outcome({name: {name: 1.0}}, skipped={name: {name: 1}})
    run("kgplm_pipeline", name, outcome, data__path=shutil.copytree("corpus", f"{name}.corpus"))
    run("lama", outcome=Outcome({}, shown=[f"[/b]{name}"]))
    shutil.copytree("kgplm/export", f"{name}/export", ignore=shutil.ignore_patterns("README.md"))
    card = Path(name, "export/README.md")
    model_card.write(Workdir(Path(name)), {name: {name: 1.0}}, "Title", "", card)
    for text in "".join(capsys.readouterr()), card.read_text():
        assert "a ]0;b" in text
        assert text.replace("\n", "").isprintable()


def test_a_score_that_is_not_a_number_is_read_back():
    workdir = Workdir(Path())
    workdir.save({"results.json": {"dev": {"perplexity": float("inf")}}})
    assert workdir.read(workdir.results) == {"dev": {"perplexity": float("inf")}}
