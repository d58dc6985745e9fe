import functools
import json
import math
import random

import pytest
import torch
import transformers
from sklearn.metrics import roc_auc_score

import kgplm_jax
from data_prep.common.errors import UserError
from data_prep.facts.false_answers import mentions
from kgplm_jax.api.samples import FACTS
from kgplm_jax.fact_check import calibration, files, sentences
from kgplm_jax.fact_check.checked import Checked, WeighedName, sigmoid
from kgplm_jax.fact_check.names import KnownName, NameFinder
from tests.runs import read

CITIES = ["Oslo", "Lima", "New York", "Ulaanbaatar"]


@pytest.fixture(scope="module")
def likelihood(tiny_model):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_model)
    model = transformers.AutoModelForMaskedLM.from_pretrained(tiny_model)

    @functools.cache
    def per_token(before, name, after):
        ids = tokenizer.encode(f" {name}", add_special_tokens=False)
        text = tokenizer(before + "<mask>" * len(ids) + after, return_tensors="pt")
        logits = model(**text).logits[text.input_ids == tokenizer.mask_token_id]
        return math.exp(-torch.nn.functional.cross_entropy(logits, torch.tensor(ids)).item())

    return per_token


def test_a_name_is_weighed_against_its_type_as_in_pytorch(tiny_model, likelihood, tmp_path):
    rows = [f"{city},city," for city in CITIES] + ["Rome,city,Roma", "Ann,person,", "Bo,person,"]
    (tmp_path / "names.csv").write_text("\n".join(["name,type,aliases", *rows]))
    model, text = kgplm_jax.load(tiny_model), "Ann was born in Rome."
    checked = model.check(text, 0, names=tmp_path / "names.csv")
    person, city = checked.names
    assert (person.text, person.alternative, city.text) == ("Ann", "Bo", "Rome")
    scores = {each: likelihood("Ann was born in", each, ".") for each in CITIES}
    best, own = max(scores, key=scores.get), likelihood("Ann was born in", "Rome", ".")
    assert (city.alternative, city.likelihood) == (best, pytest.approx(own, rel=1e-4))
    assert checked.verdict == "unknown" and not checked.evidence
    assert city.suspicion == pytest.approx(
        scores[best] / (scores[best] + 10 * (own + 0.01)), rel=1e-4
    )
    assert [word.suspicion for word in checked.words] == pytest.approx(
        [person.suspicion, 0, 0, 0, city.suspicion, 0]
    )
    worst = max(checked.names, key=lambda each: each.suspicion)
    assert checked.repaired == text.replace(worst.text, worst.alternative)
    assert f"→ {best}]" in repr(checked)


def test_without_names_the_model_proposes_one_of_the_same_shape(
    tiny_model, tiny_checker, likelihood
):
    model = kgplm_jax.load(tiny_model)
    (name,) = model.check("they ran to Ulaanbaatar.").names
    assert name.alternative[0].isupper()
    assert name.alternative_likelihood == pytest.approx(
        likelihood("they ran to", name.alternative, "."), rel=1e-4
    )
    assert model.check("and then they ran").suspicion == model.check("").suspicion == 0
    checker = kgplm_jax.load(tiny_checker)
    assert not checker.check("they ran to Ulaanbaatar.", method="discriminator").names
    assert checker.check("they ran to Ulaanbaatar.").names == [name]


def test_known_names_win_unless_they_are_part_of_a_longer_one(tiny_source):
    known = [KnownName(each, each) for each in ("York", "heart failure", "heart", "fever", "the")]
    (sentence,) = sentences.parse(tiny_source, ["He had the heart failure in New York in 1941."])
    names = NameFinder(known).find(sentence)
    assert [(sentence.text[each.characters], each.rivals) for each in names] == [
        ("heart failure", ("heart failure", "heart", "fever")),
        ("New York", ("York",)),
        ("1941", ()),
    ]


def test_a_mention_is_of_whole_words_in_any_spelling_of_initials():
    assert mentions("He manages A.C. Milan.", "ac milan") and mentions("AC Milan's", "A.C. Milan")
    assert not mentions("Australia", "Austral") and not mentions("1.5 m", "15")


def test_facts_are_measured_against_their_relations_objects(tiny_model, likelihood, tmp_path):
    settings = {"model.name": tiny_model, "data.path": FACTS / "Sample/birthplace.jsonl"}
    results, lines = (
        kgplm_jax.run("fact_check", tmp_path, settings),
        read(tmp_path / "statements.jsonl"),
    )
    objects, logits = {each["obj_label"] for each in read(settings["data.path"])}, []
    for line in lines:
        before, _, own = line["text"][:-1].rpartition(" ")
        best = max(likelihood(before, each, ".") for each in objects - {own})
        logits.append(math.log(best / (likelihood(before, own, ".") + 0.01) / 10))
    assert [line["object_logit"] for line in lines] == pytest.approx(logits, abs=1e-3)
    expected = roc_auc_score([not line["true"] for line in lines], logits)
    assert results["Sample"]["auc"] == pytest.approx(100 * expected, abs=0.3)


def simulated(count, known, false, seed):
    """A model that is right about the `known` share of statements, and guesses at the others."""
    draws, checked, labels = random.Random(seed), [], []
    for _ in range(count):
        is_false, is_known = draws.random() < false, draws.random() < known
        own, other = (draws.gauss(-7, 1.5) for _ in range(2))
        if is_known:
            own, other = (own, -draws.random()) if is_false else (-draws.random(), other)
        suspicion = sigmoid(other - own - math.log(10))
        name = WeighedName("A", 0, 1, suspicion, math.exp(own), "B", math.exp(other))
        checked.append(Checked("known" if is_known else "unknown", suspicion, [], "", [], [name]))
        labels.append(is_false)
    return checked, labels


@pytest.mark.parametrize("false", [0.5, 0.1])
def test_calibration_gives_probabilities_and_no_verdict(false):
    fitted = calibration.Calibration(*simulated(600, 0.5, false, 0))
    checked, labels = simulated(600, 0.5, false, 1)
    judged = fitted.apply(checked)
    unknown = [each for each in judged if each.text == "unknown"]
    assert {each.verdict for each in judged} == {"unknown"}
    assert sum(x.probability_false for x in unknown) / len(unknown) == pytest.approx(
        false, abs=0.07
    )
    scores = calibration.scores(judged, labels)
    assert scores["brier"] < 60 * false * (1 - false) and "answered" not in scores


def test_sentences_without_a_name_or_a_label_are_counted(tiny_model, tmp_path, capsys):
    rows = "text,label\nHe is in Ulaanbaatar.,1\nHe is in New York.,0\nand then they ran,unsure\n"
    (tmp_path / "a.csv").write_text(rows)
    settings = {"model.name": tiny_model, "data.path": tmp_path / "a.csv"}
    assert "auc" in kgplm_jax.run("fact_check", tmp_path / "run", settings)["a"]
    assert read(tmp_path / "run/skipped.json") == {
        "a": {"no_names": 1, "no_true_or_false_label": 1}
    }
    assert "they ran\n    unknown (no name to check)" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize("family", ["tiny_checker", "tiny_distilbert"])
def test_a_run_with_a_corpus_and_labelled_statements(family, request, tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("Ann Berg was born in Oslo. Bo Karsk lives in Lima.")
    (tmp_path / "claims.csv").write_text(
        "Claim;Label\nAnn Berg was born in Oslo.;TRUE\nBo Karsk is in Oslo.;no"
    )
    settings = {"model.name": request.getfixturevalue(family), "data.path": tmp_path / "claims.csv"}
    settings |= {"data.corpus": tmp_path / "notes.txt", "data.labelled": FACTS, "reader.name": ""}
    results = kgplm_jax.run("fact_check", tmp_path / "run", settings)
    assert results["claims"].keys() >= {"auc", "brier", "answered"}
    assert results["labelled, cross-validated"]["brier"] > 20  # the weights are random
    first, _ = read(tmp_path / "run/checked.jsonl")
    assert first["evidence"]["stance"] == "related" and 0 < first["probability_false"] < 1
    assert "\n    related: ann berg was born in oslo." in capsys.readouterr().out.lower()


def test_labels_are_read_or_refused_by_name(tiny_model, tmp_path):
    file = tmp_path / "a.jsonl"
    file.write_text("\n".join(json.dumps({"text": "A.", "true": x}) for x in (True, 0, " Refutes")))
    assert [false for _, false in files.read_labelled(str(file), 0).values()] == [False, True, True]
    with pytest.raises(UserError, match="has 1 true and 2 false statements"):
        kgplm_jax.load(tiny_model).check("A.", labelled=file)
    file.write_text('{"text": "A.", "label": "maybe"}')
    with pytest.raises(UserError, match="line 1: the label is 'maybe'"):
        files.read_labelled(str(file), 0)


def test_an_uncased_model_marks_nothing_unknown_and_keeps_the_capital(tiny_distilbert, tmp_path):
    model = kgplm_jax.load(tiny_distilbert)
    assert not model.check("The Eiffel Tower is in Paris.").suspects
    (tmp_path / "names.txt").write_text("oslo\nlima")
    (name,) = model.check("He lives in Oslo.", names=tmp_path / "names.txt").names
    assert name.alternative == "Lima"
