import itertools
import json
import shutil

import numpy as np
import pytest
import transformers

import kgplm_jax
from data_prep.common.errors import UserError
from data_prep.corpus import Corpus, decoding
from kgplm_jax import cli, inputs, presets
from kgplm_jax.adapting import documents, settings
from tests.runs import exported_weights, read
from tests.samples import write_documents


@pytest.fixture(scope="module")
def given(tiny_model, tmp_path_factory):
    folder = write_documents(tmp_path_factory.mktemp("adapt") / "my documents")
    own = {"model.name": tiny_model, "model.dtype": "float32", "data.path": folder}
    return own | {"data.length": 32, "train.steps": 30, "train.learning_rate": 1e-2}


@pytest.fixture(scope="module")
def adapted(given):
    """The run lies among the documents, as it does after `kgplm adapt . --out run`."""
    run = given["data.path"] / "run"
    flags = [f"--{key}={value}" for key, value in given.items() if key != "data.path"]
    cli.main(["adapt", str(given["data.path"]), "--out", str(run), *flags])
    return run


def test_a_folder_becomes_a_model_and_a_report(adapted):
    before, after = (read(adapted / name)["validation"] for name in ("before.json", "results.json"))
    assert after["generator_loss"] < before["generator_loss"] - 1
    _, problems = transformers.AutoModelForMaskedLM.from_pretrained(
        adapted / "export", output_loading_info=True
    )
    assert not any(problems.values())
    page = (adapted / "report.html").read_text()
    assert f"from {before['generator_loss']:.2f} to {after['generator_loss']:.2f}" in page
    assert "1 Markdown, 1 CSV" in page and "data:image/png" in page
    assert "&lt;b&gt;old.doc" in page and "<b>old" not in page
    assert f"--model.name=&#39;{adapted}/export&#39;" in page
    assert read(adapted / "config.json")["train"]["batch_size"] == 8


def test_its_corpus_gives_the_same_weights(adapted, given, tmp_path):
    kgplm_jax.run("adapt", tmp_path, given | {"data.path": adapted / "corpus"})
    ours, theirs = exported_weights(adapted), exported_weights(tmp_path)
    for name in ours:
        np.testing.assert_array_equal(ours[name], theirs[name])


def test_a_second_call_builds_only_a_corpus_that_is_gone(adapted, given, tmp_path, monkeypatch):
    run, results = shutil.copytree(adapted, tmp_path / "run"), read(adapted / "results.json")
    with monkeypatch.context() as patch:
        patch.delattr(documents.Documents, "build")
        assert kgplm_jax.run("adapt", run, given) == results
    shutil.rmtree(run / "corpus")
    assert kgplm_jax.run("adapt", run, given) == results


def test_other_documents_are_refused_and_the_corpus_is_kept(adapted, given, tmp_path):
    other, corpus = write_documents(tmp_path / "other"), Corpus(adapted / "corpus")
    (other / "more.txt").write_text("Ann is in Rome.")
    with pytest.raises(UserError, match=r"another run: data\.path had other content\. "):
        kgplm_jax.run("adapt", adapted, given | {"data.path": other})
    assert Corpus(adapted / "corpus").fingerprint == corpus.fingerprint


def test_a_corpus_of_the_users_is_not_overwritten(adapted, given, tmp_path):
    shutil.copytree(adapted / "corpus", tmp_path / "corpus")
    (tmp_path / "corpus/documents.sha256").unlink()
    with pytest.raises(UserError, match="would overwrite, such as corpus"):
        kgplm_jax.run("adapt", tmp_path, given)


def test_too_little_text_is_refused(given, tmp_path):
    (tmp_path / "note.txt").write_text("Ann was born in Oslo.")
    with pytest.raises(UserError, match="too few to adapt"):
        kgplm_jax.run("adapt", tmp_path / "run", given | {"data.path": tmp_path / "note.txt"})


@pytest.mark.parametrize(("characters", "length"), [(10**6, 16), (1000, 24)])
def test_rows_are_longer_for_more_text(given, characters, length, tmp_path, monkeypatch):
    for module in (settings, documents):
        monkeypatch.setattr(module, "LENGTHS", {0: 16, characters: 24})
    config = presets.load("adapt", given | {"data.length": None})
    documents.Documents(config, inputs.model(config)).build(tmp_path / "corpus")
    assert json.loads((tmp_path / "corpus/corpus.json").read_text())["length"] == length


@pytest.mark.parametrize("is_accelerated", [False, True])
def test_more_text_never_gets_less_training_and_all_of_it_is_read(is_accelerated):
    config, sizes = presets.load("adapt"), np.unique(np.geomspace(8, 1e8, 200).astype(int)).tolist()
    chosen = [config.for_rows(rows, 128, 6, is_accelerated).train for rows in sizes]
    for rows, train in zip(sizes, chosen, strict=True):
        assert (
            rows
            <= train.steps * train.batch_size
            < 10 * (1 + is_accelerated) * rows + train.batch_size
        )
        assert train.batch_size <= 256 and train.learning_rate < 1e-3
    for less, more in itertools.pairwise(chosen):
        assert less.steps * less.batch_size <= more.steps * more.batch_size
    assert config.for_rows(1000, 128, 24, False).train.learning_rate < chosen[0].learning_rate
    own = presets.load("adapt", {"train.epochs": 2, "train.batch_size": 5})
    assert own.for_rows(1000, 128, 6, is_accelerated).train.steps == 400


def test_an_accelerator_reads_eight_times_as_much():
    slow, fast = (presets.load("adapt").for_rows(1500, 128, 6, x).train for x in (False, True))
    assert (slow.batch_size, fast.batch_size, fast.learning_rate) == (8, 64, 2e-4)
    assert slow.steps == fast.steps


@pytest.mark.parametrize("between", ["\n", " "])
def test_a_part_of_a_text_without_paragraphs_is_held_out(given, between, tmp_path):
    lines = [f"job {number} ended well" for number in range(400)]
    (tmp_path / "log.txt").write_text(between.join(lines))
    config = presets.load("adapt", given | {"data.path": tmp_path / "log.txt"})
    documents.Documents(config, inputs.model(config)).build(tmp_path / "run/corpus")
    corpus = Corpus(tmp_path / "run/corpus")
    assert 0 < corpus.manifest.rows["validation"] < corpus.manifest.rows["train"] / 3
    texts = (each.text for _, row in decoding.rows(corpus) for each in row)
    assert sorted("".join(texts).replace(" ", "").replace("\n", "")) == sorted(
        "".join(lines).replace(" ", "")
    )


def test_a_text_that_the_vocabulary_cannot_spell_is_refused(tiny_bert, tmp_path):
    (tmp_path / "a.txt").write_text("Ann was born in το χωριό με τον παλιό μύλο.\n\n" * 150)
    with pytest.raises(kgplm_jax.UserError, match=r"55% of the text becomes \[UNK\]"):
        kgplm_jax.run(
            "adapt", tmp_path / "run", {"model.name": tiny_bert, "data.path": tmp_path / "a.txt"}
        )
