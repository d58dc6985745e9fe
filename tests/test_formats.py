"""Corpora, checkpoints and exports of format 1 open whole. tests/format_1 never changes."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
import transformers

import kgplm_jax
from data_prep import reading
from data_prep.__main__ import main as data_prep
from data_prep.corpus import Corpus
from data_prep.options import TextOptions
from kgplm_jax import presets
from kgplm_jax.asking import names
from kgplm_jax.compare.__main__ import main as compare
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.lessons import lesson
from kgplm_jax.lessons.statement import split_context, text_of
from tests.make_format_files import RUNS
from tests.make_teach_files import SETTINGS
from tests.runs import exported_weights, logged, read

FORMAT_1 = Path(__file__).parent / "format_1"


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FORMAT_1, tmp_path / "copy"))


def test_the_corpus_has_its_text_spans_and_names(capsys):
    data_prep(["show", "corpus", "--json"])
    assert capsys.readouterr().out.splitlines() == Path("corpus.jsonl").read_text().splitlines()
    corpus = Corpus("corpus")
    assert corpus.manifest.format_version == 1
    assert (corpus.report().articles, corpus.report().files) == (96, {})
    with np.load("corpus/replacements.npz") as stored:
        np.testing.assert_equal(corpus.table()._asdict(), dict(stored))


@pytest.mark.parametrize("name", RUNS)
def test_the_last_checkpoint_gives_the_export_again(name):
    for made in ("results.json", "best.json"):
        Path(name, made).unlink(missing_ok=True)
    shutil.rmtree(f"{name}/export")
    kgplm_jax.run(RUNS[name][0], name, RUNS[name][1])
    for file in (FORMAT_1 / name).glob("export/*.safetensors"):
        np.testing.assert_equal(
            safetensors.numpy.load_file(file.relative_to(FORMAT_1)),
            safetensors.numpy.load_file(file),
        )
    assert read(Path(name, "config.json"))["format_version"] == 1


@pytest.mark.slow
def test_a_run_goes_on_from_the_middle_as_it_did():
    shutil.rmtree("kgplm/checkpoints/4")
    Path("kgplm/results.json").unlink()
    kgplm_jax.run(RUNS["kgplm"][0], "kgplm", RUNS["kgplm"][1])
    ours, theirs = (logged(folder / "kgplm", "loss") for folder in (Path(), FORMAT_1))
    np.testing.assert_allclose(ours, theirs, rtol=1e-4)


def test_the_exports_answer_as_they_did():
    text = "Orla Venmark was born in<mask>."
    fill = transformers.pipeline("fill-mask", model="kgplm/export")
    theirs = fill(text, top_k=fill.model.config.vocab_size)
    model = kgplm_jax.load("kgplm/export")
    ordinary = [each["score"] for each in theirs if each["token"] > 4]
    assert model.fill(text)[0][1] == pytest.approx(ordinary[0] / sum(ordinary), rel=1e-4)

    encoder = transformers.AutoModelForMaskedLM.from_pretrained("kgplm/export").roberta
    words = transformers.AutoTokenizer.from_pretrained("kgplm/export")
    head = safetensors.numpy.load_file("kgplm/export/discriminator.safetensors")
    head = {name.partition(".")[2]: torch.tensor(array) for name, array in head.items()}
    hidden = encoder(**words("Oslo", return_tensors="pt"))[0][0, 1:-1]
    inner = torch.nn.functional.gelu(hidden @ head["dense.weight"].T + head["dense.bias"])
    suspicion = torch.sigmoid(inner @ head["out.weight"].T + head["out.bias"]).max().item()
    assert model.check("Oslo", method="discriminator").suspicion == pytest.approx(
        suspicion, abs=1e-3
    )

    kgplm_jax.run("answer", "answers", {"model.name": "qa/export", "data.path": "questions.jsonl"})
    assert read(Path("answers/predictions.json")) == read(Path("qa/predictions.json"))

    settings = {"model.name": "gpt_finetune/export", "data.path": "labels.csv"}
    kgplm_jax.run("gpt_label", "labels", settings)
    now, then = (read(Path(name, "predictions.jsonl")) for name in ("labels", "gpt_finetune"))
    assert now == [line | {"scores": pytest.approx(line["scores"], abs=1e-5)} for line in then]


@pytest.fixture(params=["format_1_teach", "format_1_statements"])
def teach_runs(request):
    shutil.copytree(folder := FORMAT_1.with_name(request.param), Path(), dirs_exist_ok=True)
    return folder


def test_a_finished_teach_run_opens_and_is_left_as_it_is(teach_runs):
    def content():
        return {file: file.read_bytes() for file in Path("finished").rglob("*") if file.is_file()}

    before = content()
    assert kgplm_jax.run("teach", "finished", SETTINGS) == read(Path("finished/results.json"))
    assert content() == before and len(kgplm_jax.load("finished/export").fill("In <mask>.")) == 5
    kept = reading.read("finished/corpus", TextOptions()).documents
    assert kept[0].text.split() == Path("documents/halcyra.txt").read_text().split()
    Path("documents/halcyra.txt").write_text("Ann was born in Oslo.")
    with pytest.raises(kgplm_jax.UserError, match="had other content"):
        kgplm_jax.run("teach", "finished", SETTINGS)


def test_an_unfinished_teach_run_is_exported_and_says_how_to_go_on(teach_runs):
    with pytest.raises(kgplm_jax.UserError, match=r"step 2.*add model\.name=unfinished/export"):
        kgplm_jax.run("teach", "unfinished", SETTINGS)
    name = "roberta.encoder.layer.0.output.dense.weight"
    first, middle = (
        safetensors.numpy.load_file("start/model.safetensors")[name],
        exported_weights(Path("unfinished"))[name],
    )
    assert 0 < np.abs(middle - first).max() < 0.02 and Path("unfinished/checkpoints/2").exists()
    shutil.rmtree("finished/export")  # its last checkpoint must then give the same export again
    with pytest.raises(kgplm_jax.UserError, match="step 4"):
        kgplm_jax.run("teach", "finished", SETTINGS)
    then = exported_weights(teach_runs / "finished")
    np.testing.assert_allclose(exported_weights(Path("finished"))[name], then[name], atol=1e-7)


def test_an_older_export_keeps_its_names_and_its_run_is_rehearsed(teach_runs):
    Path("more.txt").write_text("Ann Berg was born in Oslo.")
    keys = {"model.name": "finished/export", "data.path": "more.txt"}
    found = lesson.make(presets.load("teach", keys))
    documents = " ".join(" ".join(each.text.split()) for each in found.documents)
    assert {"Oslo", "Halcyra"} <= set(found.names)
    for each in found.statements:  # nothing that an older version's patterns made
        assert text_of(split_context(each.wordings[0])[1]) in documents
    if (file := Path("finished/export/kgplm_names.json")).exists():
        away = Pretrained.find(str(shutil.copytree(file.parent, "away")))
        assert names.read(away).names == read(file)["names"]
        assert kgplm_jax.load("away").ask("Who?") == kgplm_jax.load(file.parent).ask("Who?")


def test_their_results_are_compared(capsys):
    compare(["qa", "gpt_finetune"])
    table = capsys.readouterr().out
    assert "kgplm/export" in table and "gpt_pretrain/export" in table
