"""Answers and verdicts from documents. The reader is the real one, and the memory is random."""

import numpy as np
import pytest

import kgplm_jax
from kgplm_jax import UserError
from kgplm_jax.asking.index import Index, Passage
from kgplm_jax.asking.vectors import NameVectors
from tests.runs import read

BORN = "She was born in Oslo in 1941."
TEXTS = {
    "ann.md": f"# Ann Berg\n\nAnn Berg is a painter. {BORN} Ann Berg has never lived in Lima."
    " Ann Berg has two sons, who do not paint.",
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
    (passage, *_) = Index.read(str(documents)).search("Where was Berg born?", 3)
    assert passage.context == "Ann Berg:" and "Oslo" in passage.names
    passage = Passage("a", "Title:", ("One.", "two", "Three."))
    assert passage.text == "Title: One. two. Three."
    found = [
        passage.source_at(passage.text.index(x)).sentence for x in ("Title", "e.", "two", "Th")
    ]
    assert found == ["Title", "One.", "two", "Three."]


def test_name_vectors_find_what_a_loud_direction_hides():
    random = np.random.default_rng(0)
    means, answers = random.normal(size=(20, 32)), np.arange(600) % 20
    states = means[answers] + random.normal(size=(600, 32)) * [12, *[0.3] * 31]
    fitted = NameVectors.fit(((states[n : n + 200], answers[n : n + 200]) for n in (0, 200)), 21)
    assert (fitted.closeness(states[400:]).argmax(1) == answers[400:]).mean() > 0.95
    chances = fitted.probabilities(np.array([9.0, 8.9, 8.8, 2.0]))
    assert chances.sum() <= 1 + 1e-9 and list(chances) == sorted(chances, reverse=True)


@pytest.mark.slow
def test_an_answer_has_its_source_or_is_not_sure(model, documents):
    for question in "Where was Ann Berg born?", "The birthplace of Ann Berg is [MASK].":
        answer = model.ask(question, documents)
        assert (answer.text, answer.sure) == ("Oslo", True)
        assert answer.source == (BORN, str(documents / "ann.md")) and BORN in repr(answer)
    assert model.ask("Who leads the library team?", documents).text == "Tomas Reyes"
    for question in "Who founded Orvane?", "When did Ann Berg die?", "§":
        assert not model.ask(question, documents).sure
    assert model.ask("Where was Ann Berg born?").source is None


@pytest.mark.slow
def test_the_preset_scores_a_file(tiny_model, documents, tmp_path):
    rows = "question,answer\nWho founded Kelbrin?,Dario Menculo\nWho founded Orvane?,Bo Karsk"
    (tmp_path / "a.csv").write_text(rows)
    keys = {"model.name": tiny_model, "data.path": tmp_path / "a.csv", "data.documents": documents}
    scores = kgplm_jax.run("ask", tmp_path / "out", keys)["a"]
    assert scores == {"questions": 2, "accuracy": 50, "answered": 50, "precision": 100}
    assert read(tmp_path / "out/predictions.jsonl")[0]["source"]["file"].endswith("kelbrin.md")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("claim", "verdict", "repaired"),
    [
        ("Ann Berg was born in Oslo.", "true", None),
        ("Ann Berg was born in Ulm.", "false", "Ann Berg was born in Oslo."),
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
