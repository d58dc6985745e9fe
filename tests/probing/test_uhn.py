import itertools

import pytest
import torch
import transformers

from data_prep.facts.fact import Fact
from data_prep.facts.files import read_facts
from kgplm_jax.probing import uhn

BORN = "[X] was born in [Y] ."
NO_MODEL = "/no/model/may/be/loaded"


def test_the_filters_agree_with_pytorch_and_are_cached(tiny_bert, monkeypatch):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_bert)
    model = transformers.AutoModelForMaskedLM.from_pretrained(tiny_bert)

    def guesses(word):
        ids = tokenizer.encode(f"{word} is a common name in the following city : [MASK] .")
        logits = model(torch.tensor([ids])).logits[0, ids.index(tokenizer.mask_token_id)]
        return [each.lower() for each in tokenizer.convert_ids_to_tokens(logits.topk(3).indices)]

    guessed = {word: guesses(word) for word in ("Ann", "Bo", "Cy", "Di")}
    names = [" ".join(pair) for pair in itertools.combinations(guessed, 2)]
    facts = [Fact("P19", BORN, name, each.upper()) for name in names for each in tokenizer.vocab]
    facts = [fact for fact in facts if fact.object not in fact.subject.upper()]
    expected = [
        fact
        for fact in facts
        if all(fact.object.lower() not in guessed[word] for word in fact.subject.split())
    ]
    assert uhn.derive(facts, str(tiny_bert)) == expected != facts
    monkeypatch.delattr(uhn, "Pretrained")
    assert uhn.derive(facts[:40], str(tiny_bert)) == [f for f in facts[:40] if f in expected]


def test_bert_is_needed_only_for_people_in_lama_without_a_supplied_subset(save_facts):
    people = [("Ann", "Oslo"), ("Bo", "Rome")]
    makers = [("Apple Watch", "APPLE"), ("Walkman", "Sony")]
    files = {"Own/P19": people, "TREx/P176": makers, "Google_RE/place_of_birth_test": people}
    folder = save_facts(files | {"Google_RE_UHN/place_of_birth_test": people[1:]})
    before, subsets = sorted(folder.rglob("*")), {}
    for part in ("Own", "TREx", "Google_RE"):
        facts = read_facts(folder / part)
        uhn.complete(facts, NO_MODEL)
        subsets |= {n: [f.subject for f in each] for n, each in facts.sets.items() if "UHN" in n}
    assert subsets == {"UHN-T-REx": ["Walkman"], "UHN-Google-RE": ["Bo"]}
    assert sorted(folder.rglob("*")) == before


@pytest.mark.slow
def test_a_slice_derived_with_bert_is_the_one_supplied(real_data):
    facts = read_facts(real_data / "lama/TREx*/P103.jsonl")
    part, supplied = facts.sets["T-REx"][:60], set(facts.sets["UHN-T-REx"])
    assert uhn.derive(part) == [fact for fact in part if fact in supplied] != part
