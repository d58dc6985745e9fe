"""`teach` from documents to its report, on a tiny model."""

import html
import shutil

import jax
import numpy as np
import pytest
import safetensors.numpy
import transformers

import kgplm_jax
from data_prep.__main__ import main as data_prep
from data_prep.common.files import write_jsonl
from kgplm_jax import cli, presets
from kgplm_jax.asking.questions import Question
from kgplm_jax.lessons import lesson, quiz
from kgplm_jax.main import main
from kgplm_jax.training.trainer import Trainer
from tests.runs import ended, exported_weights, logged, mistake, read, start

pytestmark = pytest.mark.slow

HOSTILE = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def documents(tmp_path_factory):
    folder = shutil.copytree(kgplm_jax.SAMPLE_DOCUMENTS, tmp_path_factory.mktemp("d") / "documents")
    (folder / "<img src=x>.png").write_bytes(b"\x89PNG")
    lines = [f"In {year} Ann Berg wrote {HOSTILE} in Oslo.\n" for year in range(1900, 1960)]
    (folder / "hostile.txt").write_text("".join(lines))
    return folder


@pytest.fixture(scope="module")
def command(tiny_model, documents):
    text = (documents / "corravelle.txt").read_text()
    rows = [{"wordings": [" ".join(text.split())[:150]]}] + [
        {
            "wordings": [f"{x} is spring {n} in Corravelle?" for x in ("What", "Which", "Who")],
            "answer": f"Lima {n}",
        }
        for n in range(12)
    ]
    write_jsonl(
        questions := documents.with_name("q.jsonl"),
        ({"document": "vessmark.txt"} | x for x in rows),
    )

    def make(workdir, *more):
        settings = [f"model.name={tiny_model}", f"data.path={documents}", "model.dtype=float32"]
        settings += ["train.log_every=1", "writer.name=", f"data.statements={questions}"]
        settings += ["passages.fit_last_layer=true"]
        settings += ["train.steps=10", "train.checkpoint_every=7", "retention.mix=0.8", *more]
        return ["--config=teach", f"--workdir={workdir}", *(f"--config.{s}" for s in settings)]

    return make


@pytest.fixture(scope="module")
def taught(command, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("taught")
    main(command(workdir))
    return workdir


def test_documents_become_an_ordinary_model_in_which_only_the_mlps_changed(taught, tiny_model):
    first = safetensors.numpy.load_file(tiny_model / "model.safetensors")
    changed = {k for k, now in exported_weights(taught).items() if (now != first[k]).any()}
    parts = "intermediate", "output"
    assert changed == {f"roberta.encoder.layer.{n}.{p}.dense.weight" for n in "01" for p in parts}
    _, problems = transformers.AutoModelForMaskedLM.from_pretrained(
        taught / "export", output_loading_info=True
    )
    assert not any(problems.values())


def test_the_scores_are_of_the_export_and_of_the_starting_model(taught, tiny_model):
    from kgplm_jax.huggingface import weights
    from kgplm_jax.huggingface.pretrained import Pretrained
    from kgplm_jax.pretraining.retention import built_in
    from kgplm_jax.pretraining.retention.general_loss import GeneralLoss

    for model, file in [(tiny_model, "before.json"), (taught / "export", "results.json")]:
        source, scores = Pretrained.find(str(model)), read(taught / file)
        general = GeneralLoss(built_in.sentences(built_in.HELD_OUT_TEXT), source)
        loss = general.losses(weights.load(source)).mean()
        assert scores["general_text"]["masked_lm_loss"] == pytest.approx(loss, rel=1e-6)
        assert scores.keys() == {quiz.OTHER_WORDINGS, quiz.TRAINED, "common_facts", "general_text"}
    assert logged(taught, "step") == list(range(1, 11))
    assert "| Before | After |" in (taught / "export/README.md").read_text()


def test_the_report_is_one_page_in_which_text_stays_text(taught):
    page = (taught / "report.html").read_text()
    assert f"<h1>{read(taught / 'verdict.json')['headline']}</h1>" in page
    assert (
        "<script" not in page
        and "<img src=x" not in page
        and "http" not in page.replace("http-equiv", "")
    )
    assert html.escape(HOSTILE) in page and html.escape("<img src=x>.png") in page
    assert page.count('src="data:image/png;base64,') == 1
    assert 0 <= read(taught / "verdict.json")["learnt"] <= 100
    assert "hostile.txt</code>: 60 of 60 sentences (100%)" in page


def test_the_export_has_nothing_of_the_documents_and_no_path(taught, documents, tiny_model):
    assert "Corravelle" in read(taught / "kgplm_names.json")["names"]
    names = {
        "README.md",
        "config.json",
        "model.safetensors",
        "tokenizer.json",
        "tokenizer_config.json",
    }
    assert {each.name for each in (taught / "export").iterdir()} == names
    content = b"".join(each.read_bytes() for each in (taught / "export").iterdir())
    for private in (
        "Corravelle",
        "warm springs",
        "hostile",
        documents.parent,
        tiny_model.parent,
    ):
        assert str(private).encode() not in content


def test_away_from_its_run_the_export_answers_with_any_words(taught, tmp_path):
    copy = kgplm_jax.load(shutil.copytree(taught / "export", tmp_path / "export"))
    answer = copy.ask("Who built the mill?")
    assert answer.text and answer.text not in read(taught / "kgplm_names.json")["names"]


def test_a_run_that_was_killed_after_its_export_is_not_asked(taught, tmp_path):
    run = shutil.copytree(taught, tmp_path / "run")
    (run / "results.json").unlink()
    for model in run, run / "export":
        assert "Repeat the command" in mistake(["ask", str(model), "Who?"], cli.main)


def test_the_run_cannot_be_where_its_documents_are(command, documents, tmp_path):
    copy = shutil.copytree(documents, tmp_path / "corpus")
    for out in copy, tmp_path:
        assert "another" in mistake(command(out, f"data.path={copy}"))
    assert len(list(tmp_path.iterdir())) == 1


def test_the_export_answers_as_the_quiz_measured(taught, command, tmp_path):
    keys = presets.read_flags(command(taught)[2:])
    held_out = lesson.make(presets.load("teach", keys)).held_out.sets[quiz.OTHER_WORDINGS]
    asked = [Question(each.question, each.answers) for each in held_out]
    model = kgplm_jax.load(shutil.copytree(taught / "export", tmp_path / "export"))
    score = 100 * np.mean([each.is_answered_by(model.ask(each.text).text) for each in asked])
    assert score == pytest.approx(read(taught / "results.json")[quiz.OTHER_WORDINGS]["asked"])


def test_a_further_lesson_keeps_corrects_and_adds(taught, command, documents, tmp_path):
    (week := tmp_path / "week").mkdir()
    (week / "corravelle.txt").write_text(
        (documents / "corravelle.txt").read_text().replace("1816", "1717")
    )
    (week / "new.txt").write_text("In 1900 Ann Berg wrote <script>alert(1)</script> in Zagreb.")
    main(
        command(
            tmp_path / "run", f"model.name={taught}/export", f"data.path={week}", "data.statements="
        )
    )
    names = read(tmp_path / "run/kgplm_names.json")["names"]
    assert {"1717", "Zagreb", "Kelbrin Industries"} <= set(names) and "1816" not in names
    assert read(tmp_path / "run/results.json")["kept_facts"]["facts"] == 12
    page = (tmp_path / "run/report.html").read_text()
    assert (
        "1 new, 1 corrected" in page
        and "may contradict each other" in page
        and "<script" not in page
    )
    first = read(taught / "config.json")["model"]["name"]
    assert read(tmp_path / "run/config.json")["earlier"]["model"] == first


def test_the_run_keeps_its_documents(taught, capsys):
    data_prep(["show", str(taught / "corpus")])
    assert "[Corravelle|name]" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["report.html", "curves.png", "statements.jsonl", "before.json"])
def test_a_users_file_is_never_overwritten(command, tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert f"would overwrite, such as {name}" in mistake(command(tmp_path))
    assert [each.read_text() for each in tmp_path.glob("[!.]*")] == ["mine"]


def test_it_needs_neither_tfds_nor_array_record(command, tmp_path):
    hide = "sys.modules.update(dict.fromkeys(['tensorflow_datasets', 'array_record', 'duckdb']))"
    assert "The report is" in ended(start(command(tmp_path), first=hide))


def test_stopped_and_resumed_it_ends_with_the_same_weights_and_report(
    taught, command, tmp_path, monkeypatch
):
    train = Trainer.train

    def until_step_8(trainer, state, batch):
        if int(state.step) == 8:
            raise KeyboardInterrupt
        return train(trainer, state, batch)

    with monkeypatch.context() as patch, pytest.raises((KeyboardInterrupt, SystemExit)):
        patch.setattr(Trainer, "train", until_step_8)
        main(command(tmp_path))
    assert [each.name for each in (tmp_path / "checkpoints").iterdir()] == ["7"]
    (tmp_path / "report.html").write_text("mine")
    assert "would overwrite" in mistake(command(tmp_path))
    (tmp_path / "report.html").unlink()
    assert "probe.quiz was True" in mistake(command(tmp_path, "probe.quiz=false"))
    (tmp_path / "statements.jsonl").write_text("corrected")
    main(command(tmp_path))
    assert (tmp_path / "statements.jsonl").read_text() == "corrected"
    np.testing.assert_equal(exported_weights(tmp_path), exported_weights(taught))
    assert (tmp_path / "report.html").read_text() == (taught / "report.html").read_text()


def test_one_device_matches_four(taught, command, tiny_model, tmp_path, monkeypatch):
    from kgplm_jax.distributed import sharding

    assert jax.device_count() == 4
    make_mesh = sharding.make_mesh
    monkeypatch.setattr(sharding, "make_mesh", lambda fsdp: make_mesh(fsdp, jax.devices()[:1]))
    main(command(tmp_path, "train.accumulation=2"))
    first = safetensors.numpy.load_file(tiny_model / "model.safetensors")
    for name, four in exported_weights(taught).items():
        moved = np.linalg.norm(four - first[name])
        assert np.linalg.norm(exported_weights(tmp_path)[name] - four) <= 1e-3 * moved


def test_a_corpus_without_spans_gets_automatic_ones(tiny_model, tmp_path):
    from kgplm_jax.teaching.job import TeachJob

    texts = ["Ann Berg was born in Oslo in 1941.", "They ran over a hill to Lima."]
    corpus = kgplm_jax.build_corpus(texts, tmp_path / "corpus", tokenizer=tiny_model, length=64)
    job = TeachJob(presets.load("teach", {"model.name": tiny_model, "data.path": corpus}))
    assert {"Oslo", "1941", "Lima"} <= set(job.names.names)


def test_bad_input_is_refused_before_the_workdir_is_made(command, tmp_path):
    (tmp_path / "plain.txt").write_text("and then they ran\n")
    assert "has no spans" in mistake(
        command(tmp_path / "run", f"data.path={tmp_path}/plain.txt", "data.statements=")
    )
    assert "missing" in mistake(command(tmp_path / "run", f"data.general_path={tmp_path}/missing"))
    assert not (tmp_path / "run").exists()
