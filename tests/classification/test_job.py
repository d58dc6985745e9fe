import random

import pytest
import transformers
from scipy import stats
from sklearn import metrics

import kgplm_jax
from tests.runs import logged, read

pytestmark = pytest.mark.slow

METRICS = {
    "accuracy": metrics.accuracy_score,
    "matthews": metrics.matthews_corrcoef,
    "spearman": lambda *both: stats.spearmanr(*both).statistic,
}


def test_a_csv_becomes_a_classifier_that_transformers_agrees_with(tiny_gpt, tmp_path):
    rng, moods = random.Random(0), {"glad": "Happy", "sorry": "Sad", "cross": "Angry"}
    for name in ("train", "dev"):
        words = rng.choices(list(moods), k=48)
        rows = [f'"well, {rng.choice(["he", "she"])} is {word}";{moods[word]}' for word in words]
        (tmp_path / f"{name}.csv").write_text("\n".join(["Remark;Mood", *rows]))
    settings = {"model.name": tiny_gpt, "data.task": "classification", "data.label": "mood"}
    settings |= {"data.columns": "remark", "data.path": tmp_path, "data.eval_path": tmp_path}
    settings |= {"train.steps": 60, "train.batch_size": 16, "train.learning_rate": 1e-2}
    results = kgplm_jax.run("gpt_finetune", tmp_path / "run", settings | {"objective.lm_weight": 0})
    assert results["dev"]["accuracy"] == 100 and not logged(tmp_path / "run", "lm_loss")

    export = tmp_path / "run/export"
    assert kgplm_jax.load(export).label("Well, she is sorry") == "Sad"
    (tmp_path / "new.csv").write_text('remark\n"well, he is cross"\n')
    own = {"model.name": export, "data.path": tmp_path / "new.csv"}
    assert kgplm_jax.run("gpt_label", tmp_path / "new", own) == {"new": {"examples": 1}}
    (line,) = read(tmp_path / "new/predictions.jsonl")
    pipeline = transformers.pipeline("text-classification", model=export, function_to_apply="none")
    theirs, _ = pipeline(["well, he is cross", "well, she is so very glad"], batch_size=2)
    assert line["prediction"] == theirs["label"] == "Angry"
    assert max(line["scores"]) == pytest.approx(theirs["score"], abs=1e-4)


@pytest.mark.parametrize(
    ("task", "folder", "metric", "examples"),
    [
        ("cola", "glue/CoLA", "matthews", 1043),
        ("rte", "glue/RTE", "accuracy", 277),
        ("stsb", "glue/STS-B", "spearman", 1500),
        ("race", "race", "accuracy", 17),
    ],
)
def test_each_kind_runs_on_its_real_files(
    tiny_gpt, real_data, tmp_path, task, folder, metric, examples
):
    settings = {"model.name": tiny_gpt, "data.task": task, "train.steps": 2, "train.batch_size": 4}
    settings |= {"data.path": real_data / folder, "data.eval_path": real_data / folder}
    scores = kgplm_jax.run("gpt_finetune", tmp_path, settings)[
        "pooled" if task == "race" else "dev"
    ]
    lines = [line for file in tmp_path.glob("predictions*") for line in read(file)]
    assert scores["examples"] == len(lines) == examples
    labels, predictions = ([line[key] for line in lines] for key in ("label", "prediction"))
    assert scores[metric] == pytest.approx(100 * METRICS[metric](labels, predictions))
    (loss,), (task_loss,), (lm,) = (logged(tmp_path, k) for k in ("loss", "task_loss", "lm_loss"))
    assert loss == pytest.approx(task_loss + 0.5 * lm)
