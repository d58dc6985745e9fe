"""Answers and verdicts from documents, with the published models and a random masked LM."""

import re
import warnings

import pytest

import kgplm_jax
from kgplm_jax import KgplmWarning, UserError, cli, presets
from kgplm_jax.asking.index import Documents, Index
from kgplm_jax.asking.passages import Passage
from kgplm_jax.fact_check import agreement
from kgplm_jax.lessons import lesson
from tests.runs import read

BORN = "She was born in Oslo in 1941."
TEXTS = {
    "ann.md": f"# Ann Berg\n\nAnn Berg is a painter. {BORN} Ann Berg has never lived in Lima."
    " Ann Berg has two sons, who do not paint. Ann Berg speaks French.",
    "firms/kelbrin.md": "# Kelbrin\n\nKelbrin was founded by Dario Menculo. It makes pumps.",
    "teams.md": "# Teams\n\nThe leads are:\n\n- Compiler: Eva Holm\n- Library: Tomas Reyes",
}


@pytest.fixture(scope="module")
def documents(tmp_path_factory):
    folder = tmp_path_factory.mktemp("documents")
    for name, text in TEXTS.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.fixture(scope="module")
def model(tiny_model):
    return kgplm_jax.load(tiny_model)


def test_a_passage_has_its_title_and_every_offset_its_sentence(documents):
    (passage, *_) = Index(Documents(str(documents))).search("Where was Berg born?", 3)
    assert passage.context == "Ann Berg:" and BORN in passage.sentences
    passage = Passage("a", "Title:", ("One.", "two", "Three."))
    assert passage.text == "Title: One. two. Three."
    found = [
        passage.source_at(passage.text.index(x)).sentence for x in ("Title", "e.", "two", "Th")
    ]
    assert found == ["Title", "One.", "two", "Three."]


@pytest.mark.parametrize(
    ("wanted", "others", "typed"),
    [
        ("C#", "C C++ C-- Objective-C", "C#"),
        ("3.2.1", "1.2.3 3.1.2 2.3.1", "3.2.1"),
        ("maxRestoreJobs", "maxRetryCount maxRestoreLag", "maxRestoreJobs"),
        ("max_restore_jobs", "max_retries min_jobs", "restore jobs"),
        ("Málaga", "Porto Malmö", "Malaga"),
        ("Austria", "Australia", "Austria"),
        ("running", "runway", "runs"),
    ],
)
def test_a_search_tells_words_apart_as_people_do(tmp_path, wanted, others, typed):
    names = [*others.split(), wanted]
    (tmp_path / "a.md").write_text(
        "".join(f"## Part\n\nIt is about {x} now.\n\n# {n}x\n\n" for n, x in enumerate(names))
    )
    (best,) = Index(Documents(str(tmp_path))).search(f"What about {typed}?", 1)
    assert best.sentences == (f"It is about {wanted} now.",)


def test_the_index_is_read_once_for_each_content(tmp_path, monkeypatch):
    (file := tmp_path / "a.txt").write_text("Ann lives in Oslo.")
    first = Index(Documents(str(tmp_path)))
    found = first.search("Ann", 3)
    with monkeypatch.context() as patch:
        patch.setattr(Documents, "read", None)
        assert Index(Documents(str(tmp_path))).search("Ann", 3) == found and not first.is_outdated()
    file.write_text("Ann lives in Lima.")
    assert (
        first.is_outdated() and "Lima" in Index(Documents(str(tmp_path))).search("Ann", 3)[0].text
    )


@pytest.mark.parametrize(
    ("premise", "claim", "expected"),
    [
        ("The link carries 400 Mb a second.", "The link carries 400 MB a second.", False),
        ("The dose is 5 mg.", "The dose is 5 g.", False),
        ("The dose is 5 mg.", "A patient gets 5 mg.", True),
        ("It has thirteen rooms and 1,200 books.", "It has 13 rooms and 1200 books.", True),
        ("It has thirteen rooms.", "It has 30 rooms.", False),
        ("It lies in Northern Ireland.", "It lies in Ireland.", False),
        ("It lies in Northern Ireland.", "The mill is in Northern Ireland.", True),
        (
            "It is the old size divided by the new size.",
            "It is the new size divided by the old size.",
            False,
        ),
        ("Then Ann Berg hired Tom Lund.", "Then Tom Lund hired Ann Berg.", False),
        ("Kelbrin was founded by Ann.", "Ann founded Kelbrin.", True),
    ],
)
def test_a_claim_must_agree_in_its_names_numbers_units_and_roles(premise, claim, expected):
    assert agreement.agrees(premise, claim) == expected


@pytest.mark.slow
def test_an_answer_has_its_source_and_passages_or_is_not_found(model, documents, capsys):
    for question in "Where was Ann Berg born?", "The birthplace of Ann Berg is [MASK].":
        answer = kgplm_jax.ask(question, documents)
        assert (answer.text, answer.sure) == ("Oslo", True) and BORN in answer.passages[0].text
        assert answer.source == (BORN, str(documents / "ann.md")) and BORN in repr(answer)
    assert model.ask("Who leads the library team?", documents).text == "Tomas Reyes"
    for question in "Who founded Orvane?", "When did Ann Berg die?", "§":
        answer = model.ask(question, documents)
        assert (answer.text, answer.source, answer.sure) == ("", None, False)
    assert model.ask("Where was Ann Berg born?").source is None
    cli.main(["ask", str(documents), "Who founded Kelbrin?", "Who founded Orvane?"])
    assert re.search(
        r"(?s)^Dario Menculo .*kelbrin\.md.*No answer was found", capsys.readouterr().out
    )


def test_a_cached_index_warns_again_of_the_files_that_it_lacks(tmp_path):
    (tmp_path / "a.txt").write_text("Ann lives in Oslo.")
    assert Index(Documents(str(tmp_path))).search("Oslo", 1)
    (tmp_path / "b.doc").write_text("Bo lives in Lima.")
    for _ in range(2):
        with pytest.warns(KgplmWarning, match=r"\.doc"):
            assert Index(Documents(str(tmp_path))).search("Oslo", 1)


def test_a_run_says_that_a_cited_file_has_changed_or_gone(tmp_path):
    (file := tmp_path / "a.txt").write_text("Ann lives in Oslo.")
    (run := tmp_path / "run").mkdir()
    (run / "config.json").write_text("{}")
    lesson.make(presets.load("teach", {"data.path": file})).save_documents(run / "corpus")
    index = Index(Documents(str(run)))
    with warnings.catch_warnings(action="error"):
        index.note_changes(index.passages)
    file.write_text("Ann lives in Lima.")
    with pytest.warns(KgplmWarning, match="has changed"):
        index.note_changes(index.passages)
    file.unlink()
    with pytest.warns(KgplmWarning, match="was moved"):
        index.note_changes(index.passages)


@pytest.mark.slow
def test_the_preset_scores_a_file(documents, tmp_path):
    rows = "question,answer\nWho founded Kelbrin?,Dario Menculo\nWho founded Orvane?,Bo Karsk"
    (tmp_path / "a.csv").write_text(rows)
    keys = {"data.path": tmp_path / "a.csv", "data.documents": documents}
    scores = kgplm_jax.run("ask", tmp_path / "out", keys)["a"]
    assert scores == {"questions": 2, "accuracy": 50, "answered": 50, "precision": 100}
    assert read(tmp_path / "out/predictions.jsonl")[0]["source"]["file"].endswith("kelbrin.md")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("claim", "verdict", "repaired"),
    [
        ("Ann Berg was born in Oslo.", "true", None),
        ("Kelbrin makes clocks.", "unknown", None),
        ("Ann Berg speaks German.", "unknown", None),
        ("The Compiler team has a dog.", "unknown", None),
        ("Ann Berg was born in 1950.", "false", "Ann Berg was born in 1941."),
        (
            "The founder of Kelbrin is Eva Holm.",
            "false",
            "The founder of Kelbrin is Dario Menculo.",
        ),
        ("Ann Berg died in Oslo.", "unknown", None),
        ("Ann Berg lives in Ulm.", "unknown", None),
        ("Ann Berg was not born in Oslo.", "false", None),
        ("Ann Berg has lived in Lima.", "false", None),
        ("Ann Berg has 2 sons.", "true", None),
        ("Ann Berg was not born in Ulm.", "unknown", None),
        ("Orvane was founded by Bo Karsk.", "unknown", None),
        ("Tomas Reyes was born in Ulm.", "unknown", None),
    ],
)
def test_a_verdict_follows_the_documents(model, documents, claim, verdict, repaired):
    checked = model.check(claim, corpus=documents)
    stance = {"true": "supports", "false": "contradicts", "unknown": "related"}[verdict]
    assert (checked.verdict, checked.evidence.stance) == (verdict, stance)
    assert checked.repaired == (repaired or claim) and len(checked.suspects) == bool(repaired)


def test_a_reader_that_cannot_read_is_refused(model, tiny_model, documents):
    with pytest.raises(UserError, match=r"reader.name: .* has no head"):
        model.ask("Who?", documents, reader=tiny_model)
