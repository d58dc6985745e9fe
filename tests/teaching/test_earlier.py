"""How a lesson is joined with the earlier one. No model is trained."""

import json
import shutil
from collections import Counter

import msgspec
import numpy as np
import pytest

from kgplm_jax import UserError, presets
from kgplm_jax.teaching import job as teaching
from kgplm_jax.teaching.statements import comparing, files
from kgplm_jax.teaching.statements.statement import text_of

FIRST = {
    "people/ann.md": "Ann Berg was born in Oslo. Ann Berg sings in Lima.",
    "firms.md": "\n".join(f"The firm Kelbrin opened a shop in {1900 + n}." for n in range(40)),
}


def job(folder, texts, model, path="", **keys):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    keys = {key.replace("__", "."): value for key, value in keys.items()}
    return teaching.TeachJob(
        presets.load("teach", {"model.name": model, "data.path": folder / path, **keys})
    )


@pytest.fixture
def run(tiny_model, tmp_path):
    """Has the files of a finished run that a further lesson reads."""
    first, run = job(tmp_path / "first", FIRST, tiny_model), tmp_path / "run"
    shutil.copytree(tiny_model, run / "export")
    for name, content in {
        "config": first.config,
        "results": {},
        "export/kgplm_names": first.names,
    }.items():
        (run / f"{name}.json").write_bytes(msgspec.json.encode(content))
    (run / files.FILE).write_bytes(
        msgspec.json.Encoder().encode_lines(files.records(first.statements))
    )
    first.save_documents(run / "corpus")
    return run


def statuses(found):
    return {
        text_of(x.wordings[0]): x.status
        for x in found.statements
        if "Kelbrin" not in text_of(x.wordings[0])
    }


@pytest.mark.parametrize(
    ("folder", "path"), [("second", ""), ("first", "people/ann.md"), ("first", "people")]
)
def test_a_document_with_the_same_path_replaces_its_earlier_version(run, tmp_path, folder, path):
    edited = "Ann Berg was born in Graz. Ann Berg sings in Lima. Ann Berg met Bo Karsk."
    found = job(tmp_path / folder, {"people/ann.md": edited}, run / "export", path)
    assert statuses(found) == {
        "Ann Berg was born in Graz.": "corrected",
        "Ann Berg sings in Lima.": "kept",
        "Ann Berg met Bo Karsk.": "new",
    }
    assert "Oslo" not in found.names.names and "1939" in found.names.names
    assert sorted(each.source for each in found.whole.documents) == sorted(FIRST)
    assert [(a.text[-5:], b.text[-5:]) for a, b in found.whole.corrections] == [("Oslo.", "Graz.")]


def test_a_namesake_in_a_subfolder_replaces_nothing(run, tmp_path):
    found = job(tmp_path / "first/old", {"firms.md": "Bo Karsk lives in Ulm."}, run / "export")
    assert {each.source for each in found.whole.documents} == {*FIRST, "old/firms.md"}


def test_a_renamed_document_is_replaced_and_one_without_statements_is_dropped(run, tmp_path):
    (tmp_path / "first/firms.md").unlink()
    lines = (run / files.FILE).read_text().splitlines(keepends=True)
    (run / files.FILE).write_text("".join(each for each in lines if "ann.md" not in each))
    texts = {"shops.md": FIRST["firms.md"].replace("1939", "1999")}
    found = job(tmp_path / "second", texts, run / "export")
    assert [each.source for each in found.whole.documents] == ["shops.md"]
    assert Counter(each.status for each in found.statements) == {"kept": 39, "corrected": 1}


def test_text_in_another_language_stays_whole_in_later_lessons(run, tmp_path):
    (run / "config.json").write_text((run / "config.json").read_text().replace('"en"', '"de"'))
    assert (
        job(tmp_path / "b", {"a.md": "Bo lives in Ulm."}, run / "export").config.passages.reworded
        == 0
    )


def test_what_is_new_gets_most_of_a_short_training(run, tmp_path, tiny_model):
    found = job(tmp_path / "second", {"new.md": "Bo Karsk lives in Ulm."}, run / "export")
    random = np.random.default_rng(0)
    answers = Counter(found.rows.example(x, random).answer.text for x in np.arange(1000) / 1000)
    assert answers["Bo Karsk"] + answers["Ulm"] == pytest.approx(600, abs=5)
    assert found.config.train.steps == 30 and found.reference.name == str(tiny_model)


def test_corrections_to_the_statements_outlast_an_unchanged_document(run, tmp_path):
    (run / files.FILE).write_text((run / files.FILE).read_text().replace("sings in", "teaches in"))
    found = job(tmp_path / "first", {"new.md": "Bo Karsk lives in Ulm."}, run / "export")
    assert statuses(found)["Ann Berg teaches in Lima."] == "kept" and len(statuses(found)) == 3


def test_a_lesson_that_cannot_be_found_stops_the_run(run, tmp_path):
    copy, new = shutil.copytree(run / "export", tmp_path / "copy"), {"a.md": "Bo lives in Ulm."}
    with pytest.raises(UserError, match=r"earlier.path=RUN.*earlier.rehearse=false"):
        job(tmp_path / "second", new, copy)
    assert len(job(tmp_path / "second", new, copy, earlier__rehearse=False).statements) == 1
    for given in run, shutil.copy(run / files.FILE, tmp_path):
        found = job(tmp_path / "second", new, copy, earlier__path=given)
        assert {"Oslo", "Ann Berg", "1939", "Ulm"} <= set(found.names.names)


def test_a_first_model_that_is_gone_is_named(run, tmp_path):
    stored = json.loads((run / "config.json").read_text())
    stored["model"]["name"] = str(tmp_path / "gone")
    (run / "config.json").write_text(json.dumps(stored))
    with pytest.raises(UserError, match=r"earlier.model: cannot load"):
        job(tmp_path / "second", {"a.md": "Bo lives in Ulm."}, run / "export")


@pytest.mark.parametrize(
    ("one", "other", "count"),
    [
        ("Ann Berg was born in Oslo.", "Ann Berg was born in Graz.", 1),
        ("Kelbrin sells in Oslo.", "Kelbrin never sells in Oslo.", 1),
        ("Ann Berg was born in Oslo.", "Ann Berg died in Graz.", 0),
        ("Ann Berg was born in Oslo.", "Bo Karsk was born in Oslo.", 0),
        ("Lead Author: Ann Berg", "Lead Author: Bo Karsk", 0),
        ("Kelbrin sells in Oslo and Lima.", "Kelbrin sells in Lima.", 0),
    ],
)
def test_contradictions(tiny_model, tmp_path, one, other, count):
    found = job(tmp_path, {"a.md": one, "b.md": other}, tiny_model)
    assert len(comparing.contradictions(found.statements)) == count
