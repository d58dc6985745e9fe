"""`--withhold` against a plain-Python version."""

import json
import random
import re

import pytest

import kgplm_jax
from data_prep.__main__ import main
from data_prep.corpus import Corpus, decoding
from data_prep.corpus.runtime import chunks
from kgplm_jax.api import samples
from tests.runs import mistake

PEOPLE = [f"{a} {b}" for a in ("Ann", "Zoë", "Bo") for b in ("Berg", "Karsk", "Vale", "Holm")]
PLACES = ["Oslo", "Lima", "New York", "York"]
SUBJECTS = [*PEOPLE, "Lima", "York"]
FACTS = [(subject, place) for subject in SUBJECTS for place in PLACES if subject != place]


def texts_of(corpus, splits=("train", "validation")):
    return [each for _, row in decoding.rows(Corpus(corpus), splits) for each in row]


def names_in(sentence):
    return {x for x in {*SUBJECTS, *PLACES} if re.search(rf"(?i)\b{x}\b", sentence)}


def build(folder, tiny_model, articles, *flags, facts=FACTS):
    folder.mkdir(exist_ok=True)
    (folder / "texts.jsonl").write_text("\n".join(map(json.dumps, articles)))
    rows = "".join(
        f"{subject},knows {len(place)}{place[0].upper()},{place}\n" for subject, place in facts
    )
    (folder / "facts.csv").write_text(f"subject,relation,object\n{rows}")
    given = [
        f"--out={folder}/corpus",
        f"--tokenizer={tiny_model}",
        f"--withhold={folder}/facts.csv",
    ]
    main(["text", str(folder), *given, "--validation-share=0", "--workers=1", *flags])
    return Corpus(folder / "corpus")


def random_articles(seed):
    draws = random.Random(seed)

    def sentence():
        one, other = draws.sample([*PEOPLE, "Ann Bergen", "Nobody", "ANN HOLM"], 2)
        place = draws.choice(PLACES)
        return draws.choice(
            [f"{one} left {place}.", f"In {place}, {one} met {other}.", "It rained."]
        )

    return [[sentence() for _ in range(draws.randint(1, 4))] for _ in range(80)], draws


@pytest.mark.parametrize("seed", range(3))
def test_only_the_sentences_on_one_half_go_and_both_halves_count_by_one_rule(
    tmp_path, tiny_model, seed, monkeypatch
):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 3000)
    articles, draws = random_articles(seed)
    texts = ["".join(x + draws.choice([" ", "\n\n"]) for x in own).strip() for own in articles]
    records = [{"text": each} for each in texts]
    corpus = build(tmp_path, tiny_model, records, "--auto-spans", f"--withhold-seed={seed}")
    halves, withheld = corpus.halves(), set(corpus.halves().withheld_subjects)
    assert len(withheld) == 7 and sorted([*withheld, *halves.kept_subjects]) == sorted(SUBJECTS)

    kept = [" ".join(x for x in own if not names_in(x) & withheld) for own in articles]
    found = texts_of(corpus.path)
    assert sorted(" ".join(each.text.split()) for each in found) == sorted(filter(None, kept))
    assert all(x.text[s.start : s.end].strip() == s.entity for x in found for s in x.spans)
    assert not withheld & set(corpus.entities())

    sentences = [names_in(each) for own in articles for each in own]
    counted = [
        fact
        for fact in sorted(FACTS)
        if any(set(fact) <= each and not each & withheld - {fact[0]} for each in sentences)
    ]
    assert halves.stated_facts == [each for each in counted if each[0] not in withheld]
    assert halves.withheld_facts == [each for each in counted if each[0] in withheld] != []
    cost = json.loads((corpus.path / "report.json").read_text())["withheld"]
    assert cost["sentences"] == sum(bool(each & withheld) for each in sentences)
    left = sum(len(each.text) for each in found)
    assert cost["text_share"] == pytest.approx(1 - left / len("".join(texts)), abs=1e-4)


def test_the_halves_do_not_depend_on_the_order_or_the_case_of_the_facts(tmp_path, tiny_model):
    records = [{"text": " ".join(each)} for each in random_articles(0)[0]]
    typed = [(subject.lower(), place.upper()) for subject, place in reversed(FACTS)]
    first, second = (
        build(tmp_path / name, tiny_model, records, facts=facts)
        for name, facts in (("a", FACTS), ("b", typed))
    )
    assert first.fingerprint == second.fingerprint


def test_a_span_names_its_entity_and_the_validation_split_states_nothing(tmp_path, tiny_model):
    records = [
        {
            "text": f"It rained. She ran{'!' * n}",
            "spans": [{"start": 11, "end": 14, "entity": name}],
        }
        for n, name in enumerate(PEOPLE, 1)
    ] + [{"text": f"{name} left Oslo."} for name in PEOPLE]
    corpus = build(tmp_path, tiny_model, records, "--validation-share=0.5")
    halves = corpus.halves()
    linked = {span.entity for each in texts_of(corpus.path) for span in each.spans}
    assert linked == set(PEOPLE) - set(halves.withheld_subjects)
    trained = {each.text for each in texts_of(corpus.path, ("train",)) if "Oslo" in each.text}
    assert {f"{name} left Oslo." for name, _ in halves.stated_facts} == trained
    assert 0 < len(trained) < len(linked)


def test_a_dump(tmp_path, tiny_model):
    options = {"tokenizer": tiny_model, "withhold": samples.FACTS, "validation_share": 0}
    corpus = Corpus(kgplm_jax.build_corpus(samples.SAMPLE, tmp_path / "corpus", **options))
    text, halves = " ".join(each.text for each in texts_of(corpus.path)), corpus.halves()
    assert halves.withheld_facts and not any(name in text for name in halves.withheld_subjects)
    assert halves.stated_facts and all(name in text for name, _ in halves.stated_facts)


def test_facts_without_subjects_are_refused(tmp_path):
    (tmp_path / "a.txt").write_text("Ann left.")
    (tmp_path / "facts.csv").write_text("sentence,answer\nAnn left [MASK].,Oslo")
    command = [
        "text",
        f"{tmp_path}/a.txt",
        f"--out={tmp_path}/c",
        f"--withhold={tmp_path}/facts.csv",
    ]
    assert "under two subjects" in mistake(command, main)


@pytest.mark.parametrize("start", ["|Name|Town|\n|-|-|\n", ""])
def test_a_row_or_an_item_goes_alone(tmp_path, tiny_model, start):
    line = "|{}|Oslo|\n" if start else "- {} of Oslo\n"
    (tmp_path / "people.md").write_text(start + "".join(map(line.format, PEOPLE)))
    facts = [(each, "Oslo") for each in [*PEOPLE, "Will"]]  # a stop word cannot be found
    corpus = build(tmp_path, tiny_model, [{"text": "It rained."}], facts=facts)
    halves, text = corpus.halves(), " ".join(each.text for each in texts_of(corpus.path))
    assert names_in(text) == {"Oslo", *halves.kept_subjects}
    assert len(halves.stated_facts) == len(halves.withheld_facts) == len(halves.kept_subjects) == 6
