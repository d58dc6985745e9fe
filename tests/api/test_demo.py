import json
import re

import pytest

import kgplm_jax
from data_prep.__main__ import main as data_prep
from data_prep.facts.files import read_facts
from kgplm_jax.demo.__main__ import main
from tests.runs import read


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
def test_the_demo_teaches_and_shows_taught_untaught_and_old_facts(
    tiny_model, tmp_path, capsys, monkeypatch
):
    monkeypatch.setenv("COLUMNS", "200")
    main([f"--workdir={tmp_path}", f"--model={tiny_model}", "--steps=2"])
    before, after = (read(tmp_path / name) for name in ("before.json", "results.json"))
    assert before.keys() == after.keys() >= {"taught", "untaught", "common_facts", "general_text"}
    assert after["taught"]["facts"] == 2 * after["untaught"]["facts"] == 20
    assert after["general_text"] != before["general_text"]
    assert (tmp_path / "export" / "model.safetensors").exists()
    report, _, shown = capsys.readouterr().out.partition("Asking")
    assert re.search(r"(?m)^taught \(asked\).*\nuntaught \(asked\)", report)
    assert shown.count("?") >= 6 and "the birthplace of Ilse Varnhold?" in shown
