"""What `kgplm read` and `teach` say of a text before any training."""

import json
import subprocess
import sys
import warnings

import pytest

import kgplm_jax
from data_prep import reading
from kgplm_jax import cli, presets
from kgplm_jax.lessons import lesson
from tests.runs import mistake

GERMAN = "Die Brücke wurde 1974 eröffnet, und sie ist bis heute die längste der Stadt."


def test_read_shows_each_sentence_and_each_files_share_without_a_model(tmp_path):
    (tmp_path / "a.md").write_text("Ann was born in Oslo. It is so.\n\n- [ ] Bo paid 5 euros.")
    (tmp_path / "b.txt").write_text("Cy left Lima in 1931.")
    command = [sys.executable, "-X", "importtime", "-m", "kgplm_jax", "read", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "+ Cy left Lima in 1931.  [Cy | Lima | 1931]" in done.stdout
    assert "Bo paid 5 euros.  (left out: unticked box)" in done.stdout
    assert (
        "a.md: 3 sentences, 1 to teach (33%); left out: 1 no name number or term, 1 unt"
        in done.stdout
    )
    assert not any(f" {name}\n" in done.stderr for name in ("jax", "transformers"))


@pytest.mark.parametrize("given", ["span", "name"])
def test_given_spans_and_names_add_to_automatic_ones(tmp_path, given):
    record = {"text": "We like tea in Oslo.", "spans": [{"start": 3, "end": 7}] * (given == "span")}
    (tmp_path / "a.jsonl").write_text(json.dumps(record))
    (tmp_path / "b.txt").write_text("She left Lima.")
    (tmp_path / "names.txt").write_text("like")
    keys = {"data.path": tmp_path, "data.names": tmp_path / "names.txt"}
    for is_automatic, expected in (True, ["like", "Oslo", "Lima"]), (False, ["like"]):
        found = lesson.read(presets.load("teach", keys | {"data.auto_spans": is_automatic}))
        assert [each.entity for own in found.documents for each in own.spans] == expected


@pytest.mark.parametrize(
    ("text", "cure"),
    [
        (GERMAN, "--data.language=de"),
        ("他在北京工作。她走了。桥在1974年开通。", "--data.names=FILE"),
    ],
)
def test_a_text_that_is_mostly_left_out_is_refused_with_the_cure(tmp_path, tiny_model, text, cure):
    (tmp_path / "a.txt").write_text(text)
    command = [
        "teach",
        str(tmp_path / "a.txt"),
        f"--model.name={tiny_model}",
        "--out",
        str(tmp_path / "run"),
    ]
    assert cure in mistake(command, cli.main)
    assert not (tmp_path / "run").exists()


def test_german_gets_its_own_spans(tmp_path, capsys):
    (tmp_path / "a.txt").write_text(GERMAN)
    cli.main(["read", str(tmp_path), "--data.language", "de"])
    assert "[Brücke | 1974 | Stadt]" in capsys.readouterr().out


def test_an_error_names_the_option_as_this_user_types_it(tmp_path, tiny_model):
    from data_prep.__main__ import main as data_prep

    long = "Ann was born in Oslo in the year 1931."
    (file := tmp_path / "a.csv").write_text(f"one,two\n{long},{long}")
    model, out = f"model.name={tiny_model}", tmp_path / "run"
    assert mistake(["read", str(file)], cli.main).endswith("with --data.text_column")
    flags = [
        "--config=teach",
        f"--workdir={out}",
        f"--config.{model}",
        f"--config.data.path={file}",
    ]
    assert mistake(flags).endswith("with --config.data.text_column")
    assert mistake(
        ["text", str(file), f"--out={out}", f"--tokenizer={tiny_model}"], data_prep
    ).endswith("with --text-column")
    with pytest.raises(kgplm_jax.UserError, match=r"with data\.text_column$"):
        kgplm_jax.teach(file, out, model=tiny_model)


def test_every_damaged_file_is_named_at_once_and_empty_ones_are_skipped(tmp_path):
    files = {
        "a.pdf": b"%PDF",
        "b.docx": b"PK",
        "c.txt": "é".encode("cp1252"),
        "d.md": "é".encode("utf-16"),
    }
    for name, content in (
        files | {"ok.txt": b"Oslo."} | dict.fromkeys(["e.pdf", "e.docx", "e.parquet"], b"")
    ).items():
        (tmp_path / name).write_bytes(content)
    message = mistake(["read", str(tmp_path)], cli.main)
    assert (
        "4 files" in message
        and all(name in message for name in files)
        and "save it as UTF-8" in message
    )
    for name in files:
        (tmp_path / name).unlink()
    skipped = lesson.read(presets.load("teach", {"data.path": tmp_path})).report.skipped_files
    assert [each.reason for each in skipped] == ["empty"] * 3


def test_the_limit_counts_text_and_not_padding(tmp_path, tiny_model, monkeypatch):
    corpus = kgplm_jax.build_corpus(
        ["In Oslo."], tmp_path / "c", tokenizer=tiny_model, auto_spans=True
    )
    config = presets.load("teach", {"data.path": corpus})
    monkeypatch.setattr(reading, "MAX_CORPUS_TOKENS", 100)
    assert lesson.read(config).documents[0].text == "In Oslo."
    monkeypatch.setattr(reading, "MAX_CORPUS_TOKENS", 1)
    with pytest.raises(kgplm_jax.UserError, match=r"over 1 tokens.*passages\.split=false"):
        lesson.read(config)
    monkeypatch.setattr(reading, "MAX_CHARACTERS", 100)
    with pytest.raises(kgplm_jax.UserError, match="over 100 characters"):
        lesson.read(presets.load("teach", {"data.path": kgplm_jax.SAMPLE_DOCUMENTS}))


def test_a_warning_can_be_filtered_in_python():
    with (
        warnings.catch_warnings(action="error", category=kgplm_jax.KgplmWarning),
        pytest.raises(kgplm_jax.KgplmWarning, match="no effect"),
    ):
        presets.load("roberta_plus", {"passages.reworded": 0.5})
