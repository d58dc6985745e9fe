import functools
import random

import jax
import numpy as np
import pytest
import torch
import transformers

import kgplm_jax
from data_prep.common.errors import UserError
from kgplm_jax.classification import classifier, transformations
from kgplm_jax.classification.datasets import Example
from kgplm_jax.classification.loss import FinetuneTask
from kgplm_jax.classification.tasks import TASKS, with_classes
from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.training import packing
from tests.runs import read

FAMILIES = ["tiny_model", "tiny_bert", "tiny_distilbert", "tiny_modernbert"]
PAIRS = [
    ("Ann was born in Oslo.", "Bo is in Rome"),
    ("Cy", "the city is a common name ."),
    ("a", "Lima"),
]
Classifier = transformers.AutoModelForSequenceClassification


def pytorch_classifier(start, folder, **config):
    torch.manual_seed(0)
    model = Classifier.from_pretrained(start, **config)
    model.save_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(start)
    tokenizer.save_pretrained(folder)
    return model, functools.partial(tokenizer, return_tensors="pt", padding=True)


@pytest.mark.parametrize(
    ("family", "config"),
    [*((name, {}) for name in FAMILIES), ("tiny_modernbert", {"classifier_pooling": "mean"})],
)
def test_packed_pairs_give_the_logits_and_gradients_of_pytorch(family, config, request, tmp_path):
    start = request.getfixturevalue(family)
    theirs, tokenize = pytorch_classifier(start, tmp_path, num_labels=3, **config)
    expected = theirs(**tokenize(PAIRS), labels=torch.arange(3))
    expected.loss.backward()

    source, spec = Pretrained.find(str(tmp_path)), TASKS["mnli"]
    examples = [Example(str(n), pair, (), n) for n, pair in enumerate(PAIRS)]
    inputs, model = (
        transformations.EncodedSet(examples, spec, source, 64),
        classifier.load(source, spec),
    )
    found = classifier.outputs(model, inputs, spec)
    np.testing.assert_allclose(found, expected.logits.detach(), atol=1e-5)

    rows = jax.tree.map(lambda x: x[None], packing.join([inputs[n] for n in range(3)], 64))
    task = FinetuneTask(spec, 0)
    loss = jax.grad(lambda model: task.measure(model, rows, (), None)["task_loss"].total / 3)
    gradients = weights.to_theirs(jax.jit(loss)(model), source.family)
    assert gradients.keys() == dict(theirs.named_parameters()).keys()
    for name, weight in theirs.named_parameters():
        np.testing.assert_allclose(gradients[name], weight.grad, atol=1e-5, err_msg=name)


def test_a_classifier_from_elsewhere_labels_in_its_own_order(tiny_model, tmp_path):
    names = {0: "POSITIVE", 1: "NEGATIVE"}
    theirs, tokenize = pytorch_classifier(tiny_model, tmp_path / "model", id2label=names)
    best = theirs(**tokenize("very glad")).logits.argmax().item()
    assert kgplm_jax.load(tmp_path / "model").label("very glad") == names[best]
    (tmp_path / "dev.tsv").write_text("sentence\tlabel\nvery glad\t1\n")
    settings = {"model.name": tmp_path / "model", "data.path": tmp_path / "dev.tsv"}
    results = kgplm_jax.run("label", tmp_path / "run", settings | {"data.task": "sst2"})
    assert results["dev"]["accuracy"] == 100 * (names[best] == "POSITIVE")
    with pytest.raises(UserError, match=r"labels \(`spam`, `ham`\) are not those of sst2"):
        with_classes("sst2", ["spam", "ham"])
    with pytest.raises(UserError, match="Name the export/ of a classify run"):
        kgplm_jax.load(tiny_model).label("very glad")


@pytest.mark.slow
@pytest.mark.parametrize("family", ["tiny_model", "tiny_modernbert"])
def test_a_csv_becomes_a_classifier_that_transformers_agrees_with(family, request, tmp_path):
    rng, moods = random.Random(0), {"glad": "Happy", "sorry": "Sad", "cross": "Angry"}
    for name in ("train", "dev"):
        words = rng.choices(list(moods), k=48)
        rows = [f'"well, {rng.choice(["he", "she"])} is {word}";{moods[word]}' for word in words]
        (tmp_path / f"{name}.csv").write_text("\n".join(["Remark;Mood", *rows]))
    settings = {"model.name": request.getfixturevalue(family), "data.task": "classification"}
    settings |= {"data.columns": "remark", "data.label": "mood"}
    settings |= {"data.path": tmp_path, "data.eval_path": tmp_path}
    settings |= {"train.steps": 60, "train.batch_size": 16, "train.learning_rate": 1e-2}
    assert kgplm_jax.run("classify", tmp_path / "run", settings)["dev"]["accuracy"] == 100

    export = tmp_path / "run/export"
    assert kgplm_jax.load(export).label("well, she is sorry") == "Sad"
    (tmp_path / "new.csv").write_text('remark\n"well, he is cross’"\n')
    own = {"model.name": export, "data.path": tmp_path / "new.csv"}
    assert kgplm_jax.run("label", tmp_path / "new", own) == {"new": {"examples": 1}}
    (line,) = read(tmp_path / "new/predictions.jsonl")
    _, problems = Classifier.from_pretrained(export, output_loading_info=True)
    assert not any(problems.values())
    pipeline = transformers.pipeline("text-classification", model=export, function_to_apply="none")
    theirs, _ = pipeline(["well, he is cross’", "well, she is so very glad"], batch_size=2)
    assert line["prediction"] == theirs["label"] == "Angry"
    assert max(line["scores"]) == pytest.approx(theirs["score"], abs=1e-4)


@pytest.mark.slow
def test_graded_pairs_and_choices_are_scored_as_transformers_scores_them(
    tiny_bert, tiny_distilbert, tmp_path
):
    def trained(model, task, table, **settings):
        (file := tmp_path / f"{task}.csv").write_text(table)
        settings |= {"model.name": model, "data.task": task, "train.steps": 2}
        kgplm_jax.run(
            "classify", tmp_path / task, settings | {"data.path": file, "data.eval_path": file}
        )
        pipeline = transformers.pipeline("text-classification", model=tmp_path / task / "export")
        first = read(tmp_path / task / "predictions.jsonl")[0]["scores"]
        return first, lambda text, pair: pipeline({"text": text, "text_pair": pair})["score"]

    table = "sentence1,sentence2,score\nAnn was born,in Oslo,4.5\nBo,Cy,0.2\n"
    ours, theirs = trained(tiny_bert, "stsb", table)
    assert ours == pytest.approx([theirs("Ann was born", "in Oslo")], abs=1e-4)
    table = "story,a,b,label\nAnn was born in,Oslo,the city,a\nBo is,near,a dog,b\n"
    columns = {"data.columns": "story", "data.choices": "a,b"}
    ours, theirs = trained(tiny_distilbert, "multiple_choice", table, **columns)
    assert ours == pytest.approx(
        [theirs("Ann was born in", x) for x in ("Oslo", "the city")], abs=1e-4
    )
