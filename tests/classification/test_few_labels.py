import json
import shutil
import statistics

import numpy as np
import pytest

import kgplm_jax
from data_prep.common.errors import UserError
from kgplm_jax import cli, main, presets, splits
from kgplm_jax.classification.job import ClassifyJob
from kgplm_jax.training.trainer import Trainer
from tests.runs import exported_weights, read
from tests.samples import few_labels


def dev_score(results):
    return results["dev"]["accuracy"] + results["dev"]["macro_f1"]


@pytest.fixture(scope="module")
def given(tiny_model, tmp_path_factory):
    return few_labels(tmp_path_factory.mktemp("few"), tiny_model)


@pytest.fixture(scope="module")
def best(given, tmp_path_factory):
    kgplm_jax.run("classify", run := tmp_path_factory.mktemp("best"), given)
    return run


def test_few_examples_get_enough_steps_and_many_the_usual_recipe():
    def chosen(examples, depth=6, **given):
        config = presets.load("classify", {f"train.{key}": x for key, x in given.items()})
        train = config.for_examples(examples, depth).train
        return train.steps, train.batch_size, train.learning_rate, train.eval_every

    assert chosen(500) == (320, 16, 8e-5, 64)
    assert chosen(500, depth=12)[2] == 4e-5 and chosen(500, depth=24)[2] == 3e-5
    assert chosen(32)[0] == 40
    assert chosen(64_000) == (6000, 32, 3e-5, 1000)
    assert chosen(500, epochs=3, batch_size=32, learning_rate=3e-5)[:3] == (47, 32, 3e-5)
    assert all(chosen(examples)[0] >= 320 for examples in range(256, 10_000, 37))


def test_the_best_step_on_dev_is_exported_and_tested(best, given, tmp_path):
    curve = {x["step"]: x["dev/accuracy"] + x["dev/macro_f1"] for x in read(best / "metrics.jsonl")}
    step, results = read(best / "best.json")["step"], read(best / "results.json")
    assert curve[step] == max(curve.values()) == dev_score(results) > curve[40]
    assert set(results) == {"dev", "test"}
    assert not any("test/accuracy" in line for line in read(best / "metrics.jsonl"))
    own = {"model.name": best / "export", "data.path": given["data.path"] / "test.csv"}
    assert kgplm_jax.run("label", tmp_path, own)["test"] == results["test"]
    ours, theirs = read(best / "predictions-test.jsonl"), read(tmp_path / "predictions.jsonl")
    np.testing.assert_allclose(*([x["scores"] for x in each] for each in (ours, theirs)), atol=1e-5)


def test_a_resumed_run_keeps_the_best_step_from_before(best, given, tmp_path, monkeypatch):
    train = Trainer.train

    def until_step_35(self, state, batch):
        if state.step == 35:
            raise KeyboardInterrupt
        return train(self, state, batch)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "train", until_step_35)
        kgplm_jax.run("classify", tmp_path, given | {"train.checkpoint_every": 30})
    assert kgplm_jax.run("classify", tmp_path, given) == read(best / "results.json")
    for name, weights in exported_weights(best).items():
        np.testing.assert_array_equal(weights, exported_weights(tmp_path)[name])


def test_seeds_give_their_spread_and_the_best_on_dev(given, tmp_path, capsys):
    given = given | {"train.steps": 2, "train.learning_rate": 1e-9}  # so the new weights decide
    results = kgplm_jax.run("classify", tmp_path, given | {"seeds": 3})
    each = [read(tmp_path / f"seed-{seed}/results.json") for seed in range(3)]
    assert each[1] == kgplm_jax.run("classify", tmp_path / "alone", given | {"seed": 1})
    assert results["test/sd"]["accuracy"] > 0
    for name in ("dev", "test"):
        scores = [own[name]["accuracy"] for own in each]
        assert results[f"{name}/mean"]["accuracy"] == pytest.approx(statistics.mean(scores))
        assert results[f"{name}/sd"]["accuracy"] == pytest.approx(statistics.stdev(scores))
    winner = max(range(3), key=lambda seed: dev_score(each[seed]))
    assert results["test"] == each[winner]["test"]
    for name in ("export/model.safetensors", "predictions-test.jsonl"):
        assert (tmp_path / name).read_bytes() == (tmp_path / f"seed-{winner}" / name).read_bytes()
    assert f"seed-{winner}, exported" in capsys.readouterr().out
    assert kgplm_jax.run("classify", tmp_path, given | {"seeds": 3}) == results
    capsys.readouterr()
    cli.main(["compare", f"ours={tmp_path}/seed-*"])
    mean, sd = (results[f"test/{each}"]["accuracy"] for each in ("mean", "sd"))
    assert f"{mean:.2f} ± {sd:.2f}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("dev", "select"), [("dev.csv", "best"), ("test.csv", "last"), ("train.csv", "last")]
)
def test_neither_a_test_file_nor_the_training_file_chooses_the_weights(given, dev, select):
    own = {"data.eval_path": given["data.path"] / dev, "data.test_path": ""}
    own |= {"data.path": given["data.path"] / "train.csv"}
    assert ClassifyJob(presets.load("classify", given | own)).config.select == select


def test_a_test_file_of_any_name_is_left_out_of_training(given, tmp_path):
    for name, own in {"train": "june", "test": "july"}.items():
        shutil.copy(given["data.path"] / f"{name}.csv", tmp_path / f"{own}.csv")
    own = {"data.path": tmp_path, "data.test_path": tmp_path / "july.csv"}
    assert ClassifyJob(presets.load("classify", given | own)).data.examples == 32


def test_names_of_test_sets():
    assert all(map(splits.is_test, ["test", "myTest", "holdout", "train_test"]))
    assert not any(map(splits.is_test, ["dev", "eval", "blood_test_dev", "latest"]))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"select": "best", "data.eval_path": ""}, "select=best needs labelled examples"),
        ({"seeds": 2, "data.eval_path": "", "data.test_path": ""}, "seeds needs labelled"),
        ({"seeds": 1000}, "seeds cannot be 1000.*<= 100"),
        ({"data.test_path": "dev.csv"}, "dev is also in data.eval_path"),
    ],
)
def test_mistakes(given, changes, message, monkeypatch):
    monkeypatch.chdir(given["data.path"])
    with pytest.raises(UserError, match=message):
        ClassifyJob(presets.load("classify", given | changes))


def test_a_stored_run_without_select_goes_on_with_its_own_settings(given, tmp_path):
    own = {key: x for key, x in given.items() if not key.startswith(("train.", "data.test"))}
    old = presets.load("classify", own).with_usual_recipe()
    results = main.run(old, tmp_path)
    stored = read(tmp_path / "config.json")
    del stored["select"], stored["seeds"], stored["data"]["test_path"]
    stored["train"] |= {"steps": None, "epochs": 3.0, "batch_size": 32, "learning_rate": 3e-5}
    stored["train"] |= {"eval_every": 1000}
    for is_finished in (True, False):
        run = shutil.copytree(tmp_path, tmp_path.with_name(f"{tmp_path.name}-{is_finished}"))
        (run / "config.json").write_text(json.dumps(stored))
        (run / "best.json").unlink()
        if not is_finished:
            (run / "results.json").unlink()
        assert [kgplm_jax.run("classify", run, own) for _ in range(2)] == [results] * 2
