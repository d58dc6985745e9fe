import csv
import json
import subprocess
import sys

import pytest

import kgplm_jax
from kgplm_jax.api.samples import FACTS
from kgplm_jax.main import main
from kgplm_jax.probing.report import RelationScores, Report, read_relations

PAIRS = [("Ann", "Oslo"), ("Rome Bo", "Rome"), ("Cy", "Ulaanbaatar"), ("Ann", "Oslo")]


def probe(workdir, facts, model, *flags):
    paths = [f"--workdir={workdir}", f"--config.data.path={facts}", f"--config.model.name={model}"]
    main(["--config=lama", *paths, *flags])


def test_the_preset_writes_scores_tables_predictions_and_a_chart(
    save_facts, tiny_model, tmp_path, capsys
):
    facts = save_facts({"TREx/P36": PAIRS}, template=r"[/b] $\oops$ [X] in [Y] .")
    probe(tmp_path / "a", facts, tiny_model)
    results = json.loads((tmp_path / "a/results.json").read_text())
    counts = {"T-REx": 2, "UHN-T-REx": 1, "T-REx*": 1, "UHN-T-REx*": 1}
    assert {name: each["facts"] for name, each in results.items()} == counts
    assert set(results["T-REx*"]) == {"p_at_1", "facts"}
    lines = list(map(json.loads, (tmp_path / "a/predictions.jsonl").read_text().splitlines()))
    assert [line["subject"] for line in lines] == ["Ann", "Rome Bo", "Cy"]
    assert results["T-REx"]["mrr"] == pytest.approx(sum(50 / line["rank"] for line in lines[:2]))
    rows = csv.DictReader((tmp_path / "a/relations.csv").read_text().splitlines())
    assert {row["set"]: int(row["facts"]) for row in rows} == counts
    assert json.loads((tmp_path / "a/skipped.json").read_text()) == {"T-REx": {"duplicate": 1}}
    printed = capsys.readouterr().out
    assert all(each in printed for each in ("21.7", "31.1", "[/b]", "1 duplicate"))

    probe(tmp_path / "b", facts, tiny_model, f"--config.baseline={tmp_path / 'a'}")
    pictures = [(tmp_path / name / "relations.png").read_bytes() for name in "ab"]
    assert pictures[0] != pictures[1] and pictures[1].startswith(b"\x89PNG")
    with pytest.raises(SystemExit, match=r"another run: ranking\.stop_words was drop"):
        probe(tmp_path / "b", facts, tiny_model, "--config.ranking.stop_words=keep")


def test_each_file_of_facts_is_one_set(tiny_model, tmp_path):
    table, cloze = tmp_path / "caf\udce9.csv", tmp_path / "quiz.jsonl"
    table.write_text("subject,relation,object\nAnn,=1+1,Oslo\nCy,was born in,Ulaanbaatar\n")
    cloze.write_text('{"masked_sentences": ["Bo lives in [MASK]."], "obj_label": "Rome"}')
    probe(tmp_path / "run", f"{tmp_path}/*.csv,{cloze}", tiny_model)
    results = json.loads((tmp_path / "run/results.json").read_text())
    assert {name: each["facts"] for name, each in results.items()} == {r"caf\xe9": 2, "quiz": 1}
    line = json.loads((tmp_path / "run/predictions.jsonl").read_text().splitlines()[0])
    assert (line["question"], line["answer"], line["pieces"]) == ("Ann =1+1 ___.", "Oslo", 1)
    assert [row.relation for row in read_relations(tmp_path / "run")] == ["=1+1", "was born in", ""]


def test_no_cell_of_the_table_is_a_formula(tmp_path):
    texts = ["=1+1", "+a", "-a", "@a", " =a", "'=a", "'a", "a=", "007"]
    rows = [RelationScores(text, text, text, text, 1, 50.0) for text in texts]
    broken = RelationScores("m", "s", "a\r=1", "\t=1", 1, 0.0)
    table = Report("m", {}, [*rows, broken], [], {}).files()["relations.csv"]
    cells = [cell for row in csv.reader(table.splitlines()) for cell in row]
    assert not [cell for cell in cells if cell.strip().startswith(tuple("=+-@"))]
    (tmp_path / "relations.csv").write_text(table)
    assert read_relations(tmp_path)[:-1] == rows


@pytest.mark.parametrize("key", ["baseline", "ranking.vocabulary"])
def test_a_wrong_path_is_named_by_its_key(tiny_model, tmp_path, key):
    with pytest.raises(SystemExit, match=f"error: {key}: .*missing"):
        probe(tmp_path / "run", FACTS, tiny_model, f"--config.{key}={tmp_path}/missing")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("preset", ["lama", "fact_check"])
def test_a_bad_line_is_refused_before_jax_loads(save_facts, tmp_path, preset):
    facts = save_facts({"Own/P19": [("Ann", None)]})
    program = "import sys; sys.modules['jax'] = None; from kgplm_jax.main import main; main()"
    flags = [f"--config={preset}", f"--workdir={tmp_path}/run", f"--config.data.path={facts}"]
    command = [sys.executable, "-c", program, *flags, "--config.model.name=unread"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith(f"error: {facts}/Own/P19.jsonl, line 1:")


@pytest.mark.slow
def test_training_logs_the_probe_at_intervals_and_at_the_end(sample_corpus, tiny_model, tmp_path):
    settings = {"data.path": sample_corpus, "model.name": tiny_model, "probe.path": FACTS}
    settings |= {"train.steps": 5, "train.batch_size": 4, "train.learning_rate": 0.01}
    results = kgplm_jax.run(
        "kgplm_pipeline", tmp_path, settings | {"probe.every": 2, "mesh.fsdp": 2}
    )
    lines = map(json.loads, (tmp_path / "metrics.jsonl").read_text().splitlines())
    probed = {line["step"]: line["Sample/mrr"] for line in lines if "Sample/p_at_1" in line}
    assert list(probed) == [2, 4, 5] and probed[2] != probed[5]
    exported = kgplm_jax.load(tmp_path / "export").probe(FACTS).results
    assert exported["Sample"] == pytest.approx(results["Sample"], rel=1e-3)
