import json
import random
import shutil

import jax
import numpy as np
import pytest
import torch
import transformers

import kgplm_jax
from benchmarks.qa_speed import pytorch_logits
from kgplm_jax.compare.__main__ import main as compare_main
from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.families import bert
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.models.heads import QAModel
from kgplm_jax.qa import datasets, decoding, training
from kgplm_jax.qa.loss import QATask
from kgplm_jax.qa.settings import ReadingConfig
from kgplm_jax.qa.windows import PairTemplate, Windows
from kgplm_jax.training import packing
from tests.runs import exported_weights, logged, read

CITIES = ["Oslo", "Lima", "Rome", "Paris", "Cairo"]
FILLER = ["we", "sat", "and", "then", "they", "ran", "over", "a", "hill"]


def save_questions(file, count, unanswerable=False):
    """The answer is the context's one city. All contexts are of one size."""
    rng, lines = random.Random(file.name), []
    for number in range(count):
        words, city = rng.choices(FILLER, k=10), rng.choice(CITIES)
        impossible = unanswerable and number % 2 == 0
        words.insert(rng.randint(1, 10), "up" if impossible else city)
        asked = {"id": f"q{number}", "question": "Where?", "is_impossible": impossible}
        lines.append(json.dumps(asked | {"context": " ".join(words), "answers": [city]}))
    file.write_text("\n".join(lines))
    return file


@pytest.fixture(scope="module")
def settings(tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("questions")
    return {
        "model.name": tiny_model,
        "data.path": save_questions(folder / "train.jsonl", 64),
        "data.eval_path": save_questions(folder / "NewsQA.jsonl", 24),
        "reading.length": 40,
        "reading.question_length": 8,
        "train.steps": 40,
        "train.batch_size": 8,
        "train.learning_rate": 1e-2,
        "train.eval_every": 10,
        "train.checkpoint_every": 20,
    }


@pytest.fixture(scope="module")
def single(settings, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("single")
    kgplm_jax.run("mrqa_single", workdir, settings)
    return workdir


def real_windows(real_data, name, count):
    source = Pretrained.find(str(name))
    (questions,) = datasets.read_sets(str(real_data / "mrqa/SQuAD-train-1024*"), source.tokenizer)
    windows = Windows(questions, PairTemplate.of(source.tokenizer), ReadingConfig(), training=True)
    chosen = [
        windows[n] for n in np.argsort(windows.lengths)[np.linspace(0, 500, count, dtype=int)]
    ]
    stock = transformers.AutoModelForQuestionAnswering.from_pretrained(name).eval()
    return weights.load(source, kind=QAModel), stock, chosen


@pytest.mark.slow
def test_a_published_models_logits_are_pytorchs(real_data):
    model, stock, windows = real_windows(real_data, "deepset/roberta-base-squad2", 3)
    theirs = pytorch_logits(stock, windows, range(3))
    ours = dict(decoding.reading_with(model, 384)(windows))
    for number in range(3):
        np.testing.assert_allclose(ours[number], theirs[number], atol=1e-3)


def test_berts_loss_and_gradients_on_a_packed_row_are_pytorchs(real_data, tiny_reader):
    model, stock, windows = real_windows(real_data, tiny_reader, 3)
    rows = packing.join(windows, [list(range(len(windows))), []], 512)

    def loss(model):
        total, weight = QATask().measure(model, rows, (), None)["answer_loss"]
        return total / weight

    ours, gradients = jax.jit(jax.value_and_grad(loss))(model)
    theirs = 0
    for window in windows:
        tokens, types = (torch.tensor(each[None]).long() for each in (window.tokens, window.types))
        start, end = torch.tensor(window.targets.argmax(0))[:, None]
        output = stock(tokens, token_type_ids=types, start_positions=start, end_positions=end)
        theirs += output.loss / len(windows)
    theirs.backward()
    assert float(ours) == pytest.approx(theirs.item(), abs=1e-5)
    for name, gradient in weights.to_theirs(gradients, bert.FAMILY).items():
        np.testing.assert_allclose(gradient, stock.get_parameter(name).grad, atol=2e-5)


@pytest.mark.slow
def test_single_selects_on_one_half_and_reports_on_the_other(single):
    results, best = read(single / "results.json"), read(single / "best.json")
    counts = [results[f"NewsQA{part}"]["questions"] for part in ("", "/selection", "/whole")]
    assert counts[0] + counts[1] == counts[2] == 24
    assert results["NewsQA"]["f1"] > 90
    selection = logged(single, "NewsQA/selection/f1")
    assert best["step"] == 10 * (1 + np.argmax(selection))
    assert "| `NewsQA` | f1 |" in (single / "export/README.md").read_text()
    assert (single / "curves.png").stat().st_size > 5000


@pytest.mark.slow
def test_the_export_answers_as_the_run_did(single, settings, tmp_path):
    export, dev = single / "export", settings["data.eval_path"]
    stock, report = transformers.AutoModelForQuestionAnswering.from_pretrained(
        export, output_loading_info=True
    )
    assert not any(report.values())
    assert stock.config.kgplm_reading["length"] == 40
    predictions, first = read(single / "predictions.json"), read(dev)[0]
    words = transformers.AutoTokenizer.from_pretrained(export)
    inputs = words("Where?", first["context"], return_tensors="pt")
    start = stock(**inputs).start_logits.argmax()
    assert words.decode(inputs["input_ids"][0, start]).strip() == predictions["q0"]
    assert kgplm_jax.load(export).answer("Where?", first["context"]) == predictions["q0"]

    shutil.copy(dev, tmp_path / "dev.jsonl")
    bare = [first | {"id": "a", "answers": None}, {"id": "b", "question": "Who?", "context": ""}]
    (tmp_path / "new.jsonl").write_text("\n".join(map(json.dumps, bare)))
    own = {"model.name": export, "data.path": tmp_path / "*.jsonl"}
    results = kgplm_jax.run("answer", tmp_path / "run", own)
    assert results == {
        "dev": read(single / "results.json")["NewsQA/whole"],
        "new": {"questions": 2},
    }
    assert read(tmp_path / "run/predictions-dev.json") == predictions
    assert read(tmp_path / "run/predictions-new.json") == {"a": predictions["q0"], "b": ""}
    assert read(tmp_path / "run/skipped.json") == {"new": {"empty context": 1}}


@pytest.mark.slow
def test_a_stopped_grid_goes_on_and_ends_in_a_table(single, settings, tmp_path, monkeypatch):
    grid = {"run": "true", "learning_rates": "1e-2,1e-9", "batch_sizes": "8", "lengths": "40"}
    settings = settings | {f"grid.{key}": value for key, value in grid.items()}
    find, calls = decoding.find, []

    def stop_at_step_30(*arguments):
        calls.append(1)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return find(*arguments)

    monkeypatch.setattr(decoding, "find", stop_at_step_30)
    with pytest.raises(KeyboardInterrupt):
        kgplm_jax.run("mrqa_single", tmp_path, settings)
    assert kgplm_jax.run("mrqa_single", tmp_path, settings) == read(single / "results.json")
    assert len(calls) == 3 + 2 + 4
    np.testing.assert_equal(exported_weights(tmp_path), exported_weights(single))
    assert read(tmp_path / "predictions.json") == read(single / "predictions.json")
    _, _, good, bad = (tmp_path / "grid.md").read_text().splitlines()
    assert good.startswith("| 0.01 | 8 | 40 |") and "chosen" in good and "chosen" not in bad
    assert not list(tmp_path.glob("*/checkpoints"))
    monkeypatch.delattr(training, "finetune")
    assert kgplm_jax.run("mrqa_single", tmp_path, settings) == read(single / "results.json")


@pytest.mark.slow
def test_combine_scores_each_set_and_their_mean(settings, tmp_path):
    for split in ("train", "dev"):
        (tmp_path / split).mkdir()
        for name, count in (("NewsQA", 10), ("HotpotQA", 30)):
            save_questions(tmp_path / split / f"{name}.jsonl", count)
    own = {"data.path": tmp_path, "data.eval_path": tmp_path}
    results = kgplm_jax.run("mrqa_combine", tmp_path / "run", settings | own)
    news, hotpot = results["NewsQA"]["f1"], results["HotpotQA"]["f1"]
    assert results["mean"]["f1"] == pytest.approx((news + hotpot) / 2)
    assert results["pooled"]["f1"] == pytest.approx((news + 3 * hotpot) / 4)
    assert results["pooled"]["f1"] == max(logged(tmp_path / "run", "pooled/f1"))
    assert len(read(tmp_path / "run/predictions-HotpotQA.json")) == 30


@pytest.mark.slow
def test_squad2_learns_to_abstain(settings, single, tmp_path, capsys):
    own = {
        "data.path": save_questions(tmp_path / "train.jsonl", 64, unanswerable=True),
        "data.eval_path": save_questions(tmp_path / "dev-v2.0.jsonl", 24, unanswerable=True),
    }
    scores = kgplm_jax.run("squad2", tmp_path / "run", settings | own)["dev-v2.0"]
    assert scores["best_f1"] >= scores["f1"] > 75
    assert "" in read(tmp_path / "run/predictions.json").values()
    assert read(tmp_path / "run/best.json")["step"] == 40

    capsys.readouterr()
    compare_main([str(tmp_path / "run"), str(single)])
    mrqa, squad = capsys.readouterr().out.split("## SQuAD 2.0")
    assert "MRQA-single" in mrqa
    assert f"{scores['f1']:.2f}" in squad
