import json

import pytest

import kgplm_jax
from data_prep.__main__ import main as data_prep
from kgplm_jax.demo.__main__ import main
from kgplm_jax.probing.facts import read_facts


def test_the_sample_has_every_fact_four_times_and_no_question_word_for_word(tmp_path, capsys):
    corpus = kgplm_jax.build_corpus(kgplm_jax.SAMPLE_TEXT, tmp_path / "corpus")
    capsys.readouterr()
    data_prep(["show", str(corpus), "--json"])
    texts = [json.loads(line)["text"] for line in capsys.readouterr().out.splitlines()]
    for fact in read_facts(kgplm_jax.SAMPLE_FACTS).distinct():
        assert sum(fact.subject in text and fact.object in text for text in texts) == 4
        statement = fact.object.join(fact.around_answer()).rstrip(".")
        assert not any(statement in text for text in texts)


def test_a_corpus_is_built_again_but_never_replaced_by_another_in_silence(tmp_path):
    for _ in range(2):
        kgplm_jax.build_corpus(kgplm_jax.SAMPLE_TEXT, tmp_path)
    with pytest.raises(kgplm_jax.UserError, match="holds another corpus"):
        kgplm_jax.build_corpus(kgplm_jax.SAMPLE_TEXT, tmp_path, length=32)
    kgplm_jax.build_corpus(kgplm_jax.SAMPLE_TEXT, tmp_path, length=32, overwrite=True)
    assert json.loads((tmp_path / "corpus.json").read_text())["length"] == 32


@pytest.mark.slow
def test_the_demo_asks_trains_and_asks_the_export(tiny_model, tmp_path, capsys):
    main([f"--workdir={tmp_path}", f"--model={tiny_model}", "--steps=2"])
    results = json.loads((tmp_path / "results.json").read_text())
    assert list(results) == ["before", "after"]
    assert results["before"]["facts"] == results["after"]["facts"] == 44
    assert {"p_at_1", "mrr"} <= results["after"].keys()
    assert results["after"]["mrr"] != results["before"]["mrr"]
    assert (tmp_path / "export" / "model.safetensors").exists()
    assert "Orla Venmark was born in ___." in capsys.readouterr().out
