import functools
import random
from typing import NamedTuple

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
from kgplm_jax.inference import batching
from kgplm_jax.models.heads import QAModel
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

    rows = packing.join(inputs, [[0, 1, 2]], 64)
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
    tiny_bert, tiny_modernbert, tmp_path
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
    ours, theirs = trained(tiny_modernbert, "multiple_choice", table, **columns)
    assert ours == pytest.approx(
        [theirs("Ann was born in", x) for x in ("Oslo", "the city")], abs=1e-4
    )


def test_unnamed_labels_are_numbers_unless_their_order_is_in_doubt(tiny_model, tmp_path):
    theirs, tokenize = pytorch_classifier(tiny_model, tmp_path / "model", num_labels=3)
    best = theirs(**tokenize("very glad")).logits.argmax().item()
    (tmp_path / "dev.csv").write_text(f"text,label\nvery glad,{best}\nvery glad,{(best + 1) % 3}")
    settings = {"model.name": tmp_path / "model", "data.path": tmp_path / "dev.csv"}
    assert kgplm_jax.run("label", tmp_path / "run", settings)["dev"]["accuracy"] == 50
    assert with_classes("rte", ["LABEL_0", "LABEL_1"]) == TASKS["rte"]
    with pytest.raises(UserError, match="have no names"):
        with_classes("mnli", ["LABEL_0", "LABEL_1", "LABEL_2"])


@pytest.mark.slow
@pytest.mark.parametrize(("names", "is_kept"), [(("glad", "sad"), True), (("a", "b"), False)])
def test_a_classifier_keeps_its_output_layer_for_the_same_classes(
    tiny_model, names, is_kept, tmp_path, capsys
):
    start, _ = pytorch_classifier(tiny_model, tmp_path / "model", id2label=dict(enumerate(names)))
    (tmp_path / "a.csv").write_text("text,label\nvery glad,glad\nsorry,sad")
    settings = {"model.name": tmp_path / "model", "data.path": tmp_path / "a.csv"}
    settings |= {"data.task": "classification", "train.steps": 1, "train.learning_rate": 1e-9}
    kgplm_jax.run("classify", tmp_path / "run", settings)
    notes = capsys.readouterr().err
    assert "does not know" not in notes and ("output layer is replaced" in notes) != is_kept
    end = Classifier.from_pretrained(tmp_path / "run/export")
    layers = (each.classifier.out_proj.weight for each in (start, end))
    assert torch.allclose(*layers, atol=1e-6) == is_kept


def test_a_reader_that_was_a_classifier_is_one_no_more(tiny_modernbert, tmp_path):
    source = transformations.for_task(Pretrained.find(str(tiny_modernbert)), TASKS["mnli"])
    weights.export(weights.load(source, kind=QAModel), source, tmp_path / "reader")
    with pytest.raises(UserError, match="not fine-tuned for a task"):
        kgplm_jax.load(tmp_path / "reader").label("Ann is", "glad")
    reader = transformers.AutoModelForQuestionAnswering.from_pretrained(tmp_path / "reader")
    assert reader.config.id2label == {0: "LABEL_0", 1: "LABEL_1"}


def test_one_long_example_lengthens_only_its_own_rows():
    class Text(NamedTuple):
        tokens: np.ndarray
        segments: np.ndarray

    lengths = np.append(np.random.default_rng(0).integers(5, 40, 1000), 3000)
    texts = [Text(np.full(size, n), np.ones(size, int)) for n, size in enumerate(lengths)]
    pack = packing.Packer.fitted(lengths, 32, 4096).with_shorter_rows(lengths, 32)
    for batch, length in (texts[:32], 64), (texts[-32:], 4096):
        rows = pack(batch)
        assert rows.tokens.shape[1] == length
        assert rows.tokens.sum() == sum(x.tokens.sum() for x in batch)

    def with_row_length(rows):
        return np.stack([rows.tokens, np.full_like(rows.tokens, rows.tokens.shape[1])], -1)

    found = dict(batching.over_examples(with_row_length, texts, 4096))
    for number, size in enumerate(lengths):
        assert found[number].tolist() == [[number, 3072 if size > 64 else 64]] * size
