"""How a lesson is joined with the earlier one. No model is trained."""

import json
import random
import shutil
from collections import Counter

import msgspec
import pytest

from kgplm_jax import UserError, presets
from kgplm_jax.lessons import comparing, files, lesson
from kgplm_jax.lessons.statement import text_of
from kgplm_jax.teaching.job import TeachJob
from kgplm_jax.workdir import migrations

FIRST = {
    "people/ann.md": "Ann Berg was born in Oslo. Ann Berg sings in Lima.",
    "firms.md": "\n".join(f"The firm Kelbrin opened a shop in {1900 + n}." for n in range(40)),
}


def settings(folder, texts, model, path="", **keys):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    keys = {key.replace("__", "."): value for key, value in keys.items()}
    return presets.load("teach", {"model.name": model, "data.path": folder / path, **keys})


def made(*arguments, **keys):
    return lesson.make(settings(*arguments, **keys))


def job(*arguments, **keys):
    return TeachJob(settings(*arguments, **keys))


@pytest.fixture
def run(tiny_model, tmp_path):
    """Has the files of a finished run that a further lesson reads."""
    config, run = settings(tmp_path / "first", FIRST, tiny_model), tmp_path / "run"
    first, stored = lesson.make(config), msgspec.to_builtins(config)
    shutil.copytree(tiny_model, run / "export")
    stored["data"]["fingerprint"] = migrations.RECIPE
    exported = json.loads((tiny_model / "config.json").read_text()) | {"kgplm_lesson": {"masks": 7}}
    for name, content in {"config": stored, "results": {}, "export/config": exported}.items():
        (run / f"{name}.json").write_text(json.dumps(content))
    records = files.records(first.statements)
    (run / files.FILE).write_bytes(msgspec.json.Encoder().encode_lines(records))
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
    found = made(tmp_path / folder, {"people/ann.md": edited}, run / "export", path)
    assert statuses(found) == {
        "Ann Berg was born in Graz.": "corrected",
        "Ann Berg sings in Lima.": "kept",
        "Ann Berg met Bo Karsk.": "new",
    }
    assert "Oslo" not in found.names and "1939" in found.names
    assert sorted(each.source for each in found.documents) == sorted(FIRST)
    assert [(a.text[-5:], b.text[-5:]) for a, b in found.changes.corrections] == [
        ("Oslo.", "Graz.")
    ]


def test_a_renamed_document_is_replaced_and_one_without_statements_is_dropped(run, tmp_path):
    (tmp_path / "first/firms.md").unlink()
    lines = (run / files.FILE).read_text().splitlines(keepends=True)
    (run / files.FILE).write_text("".join(each for each in lines if "ann.md" not in each))
    texts = {"shops.md": FIRST["firms.md"].replace("1939", "1999")}
    found = made(tmp_path / "second", texts, run / "export")
    assert [each.source for each in found.documents] == ["shops.md"]
    assert Counter(each.status for each in found.statements) == {"kept": 39, "corrected": 1}


@pytest.mark.parametrize("folder", ["first", "first/old", "second"])
def test_another_document_of_the_same_name_is_kept_beside_it(run, tmp_path, folder):
    found = made(tmp_path / folder, {"firms.md": "Bo Karsk lives in Ulm."}, run / "export")
    assert {each.source for each in found.documents} == {*FIRST, "firms.md (2)"}
    assert {"1939", "Ulm"} <= set(found.names) and "both are kept" in "".join(found.describe())


@pytest.mark.parametrize(
    ("folder", "text"),
    [
        ("second", "Ann Berg was born in Graz. Ann Berg sings in Ulm."),  # on the same template
        ("first", "Bo Karsk was born in Graz, and he sings in a choir there."),
    ],
)
def test_some_common_wording_does_not_make_two_documents_one(run, tmp_path, folder, text):
    found = made(tmp_path / folder, {"people/ann.md": text}, run / "export")
    assert {"Oslo", "Graz"} <= set(found.names) and "both are kept" in "".join(found.describe())


def test_a_file_that_is_cut_down_or_edited_in_every_sentence_is_still_the_same(run, tmp_path):
    texts = {"people/ann.md": "Ann Berg was born in Graz. Ann Berg sings in Ulm."}
    texts["firms.md"] = FIRST["firms.md"].splitlines()[0]
    found = made(tmp_path / "first", texts, run / "export")
    assert found.changes.replaced == sorted(FIRST) and not {"Oslo", "1939"} & set(found.names)


def test_a_new_statement_is_shown_with_the_earlier_one_that_it_may_outdate(run, tmp_path):
    text = "Since May, Graz is the only city where Ann Berg still sings."
    found = made(tmp_path / "second", {"news.md": text}, run / "export")
    assert [each.text for each in found.changes.related[0]] == ["Ann Berg sings in Lima.", text]


def test_a_run_that_was_killed_after_its_export_is_no_finished_lesson(run, tmp_path):
    (run / "results.json").unlink()
    with pytest.raises(UserError, match=r"has not finished\. Repeat the command"):
        made(tmp_path / "second", {"new.md": "Bo Karsk lives in Ulm."}, run / "export")


def test_what_is_new_gets_most_of_a_short_training(run, tmp_path, tiny_model):
    found = job(tmp_path / "second", {"new.md": "Bo Karsk lives in Ulm."}, run / "export")
    forms = (found.rows.form_at(n / 1000, random.Random(0)) for n in range(1000))
    answers = Counter(each.spaced.places[each.answer].span.text for each in forms)
    assert answers["Bo Karsk"] + answers["Ulm"] == pytest.approx(600, abs=5)
    assert found.config.train.steps == 30 and found.reference.name == str(tiny_model)


def test_corrections_to_the_statements_outlast_an_unchanged_document(run, tmp_path):
    (run / files.FILE).write_text((run / files.FILE).read_text().replace("sings in", "teaches in"))
    found = made(tmp_path / "first", {"new.md": "Bo Karsk lives in Ulm."}, run / "export")
    assert statuses(found)["Ann Berg teaches in Lima."] == "kept" and len(statuses(found)) == 3


def test_a_lesson_that_cannot_be_found_stops_the_run(run, tmp_path):
    copy, new = shutil.copytree(run / "export", tmp_path / "copy"), {"a.md": "Bo lives in Ulm."}
    with pytest.raises(UserError, match=r"earlier.path=RUN.*earlier.rehearse=false"):
        job(tmp_path / "second", new, copy)
    assert len(job(tmp_path / "second", new, copy, earlier__rehearse=False).lesson.statements) == 1
    for given in run, shutil.copy(run / files.FILE, tmp_path):
        found = made(tmp_path / "second", new, copy, earlier__path=given)
        assert {"Oslo", "Ann Berg", "1939", "Ulm"} <= set(found.names)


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
    found = made(tmp_path, {"a.md": one, "b.md": other}, tiny_model)
    assert len(comparing.contradictions(found.statements)) == count
