import json
import random

import numpy as np
import pytest

from data_prep.common.errors import UserError
from kgplm_jax.classification import predictions, suspicions
from kgplm_jax.classification.datasets import read_sets, read_training
from kgplm_jax.classification.job import FinetuneJob
from kgplm_jax.classification.settings import FinetuneData, FinetuneSettings, TaskData
from kgplm_jax.classification.tasks import TASKS, spec_of
from kgplm_jax.config import ModelConfig


@pytest.fixture
def save(tmp_path):
    def write(labels, name="a.tsv"):
        rows = [f"t{number}\tp\th\t{label}\n" for number, label in enumerate(labels.split(" "))]
        (tmp_path / name).write_text("".join(["sentence\tsentence1\tsentence2\tlabel\n", *rows]))
        return str(tmp_path / name)

    return write


def task(name):
    return spec_of(TaskData(task=name, label="label"))


def written(examples, spec):
    """The labels as the file of predictions has them."""
    outputs = [np.zeros(spec.outputs)] * len(examples.items)
    outcome = predictions.outcome([predictions.LabelledSet(examples, outputs)], spec)
    return [line["label"] for line in outcome.files["predictions.jsonl"]]


@pytest.mark.parametrize(
    ("name", "labels", "classes", "skipped"),
    [
        ("classification", "345.1 345.10 007.1", "007.1 345.1 345.10", 0),
        ("classification", "7 007 250.0 250.00", "007 7 250.0 250.00", 0),
        ("classification", "1 1,000", "1 1,000", 0),
        ("classification", "1.00 1 0.0 +1", "0 1", 0),
        ("classification", "90071992547409921 90071992547409922", None, 0),
        ("classification", "-1 0 1 2", None, 0),
        ("entailment", "0 1 2 -1 -1.0 -", "0 1 2", 3),
        ("entailment", "yes no -1", "no yes", 1),
        ("entailment", "-1 1", None, 0),
        ("entailment", "-1 0 1", None, 0),
        ("entailment", "-2 -1 0 1 2", None, 0),
    ],
)
def test_classes(save, name, labels, classes, skipped):
    spec, examples = read_training(save(labels), task(name))
    assert " ".join(spec.classes) == (classes or labels)
    assert examples.skipped == ({"no agreed label": skipped} if skipped else {})
    assert len({each.label for each in examples.items}) == len(spec.classes)


def test_labels_come_back_as_written(save):
    rng = random.Random(0)
    for _ in range(30):
        wholes, parts = ["7", "07", "345", "-3", "V10", "1e3"], ["", ".1", ".10", ".01", ".00"]
        labels = ["0.5", *(rng.choice(wholes) + rng.choice(parts) for _ in range(12))]
        spec, examples = read_training(path := save(" ".join(labels)), task("classification"))
        assert written(examples, spec) == written(*read_sets(path, spec), spec) == labels


def test_json_numbers_are_labels_as_written(tmp_path):
    lines = [f'{{"text": "a", "label": {label}}}' for label in ("345.1", "345.10")]
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    assert read_training(str(tmp_path), task("classification"))[0].classes == ("345.1", "345.10")


def test_a_code_is_not_taken_for_another(save):
    spec, _ = read_training(save("345.1 7"), task("classification"))
    with pytest.raises(UserError, match=r"unknown label `345\.10`"):
        read_sets(save("345.10"), spec)


@pytest.mark.parametrize("name", ["sst2", "rte", "stsb", "entailment"])
@pytest.mark.parametrize("labels", ["-1 -1.0", "- -"])
def test_a_file_of_placeholders_can_be_labelled_but_not_trained_on(save, name, labels):
    spec = read_training(save("0 1 2"), task(name))[0] if name == "entailment" else task(name)
    (examples,) = read_sets(save(labels), spec)
    assert [each.label for each in examples.items] == [None, None]
    with pytest.raises(UserError, match="training needs labels"):
        read_training(save(labels), spec)


@pytest.mark.parametrize(("name", "labels"), [("sst2", "-1 0 1"), ("rte", "-1 1")])
def test_minus_one_is_not_skipped_where_it_may_be_a_class(save, name, labels):
    with pytest.raises(UserError, match=r"line 2: unknown label `-1`.*leave the cell empty"):
        read_sets(save(labels), task(name))


def test_doubtful_data_gets_a_warning(save, tiny_gpt):
    path = save("-1 0 1")
    data = FinetuneData(path=path, eval_path=path, task="entailment")
    notes = FinetuneJob(FinetuneSettings(model=ModelConfig(name=str(tiny_gpt)), data=data)).notes
    assert "-1 is trained on" in notes[1] and notes[2] == "warning: a is also trained on"


@pytest.mark.parametrize(
    "row", ["gj04\t1\t\t{}\t", "gj04\t1.0\t\t{}", "gj04\tAcceptable\t\t{}\t\t", "x,1,,{}"]
)
def test_cola_without_a_header(tmp_path, row):
    (tmp_path / "a.txt").write_text("\n".join(map(row.format, ["We sat.", "Sentence."])))
    (examples,) = read_sets(str(tmp_path / "a.txt"), TASKS["cola"])
    assert examples.items == [("1", ("We sat.",), (), 1), ("2", ("Sentence.",), (), 1)]


def test_keys_that_differ_only_in_case_are_refused(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"sentence": "a", "label": 0, "Label": 1}')
    with pytest.raises(UserError, match="several columns"):
        read_sets(str(tmp_path), TASKS["sst2"])


def test_every_row_is_used_or_counted_and_has_an_id_of_its_own(tmp_path):
    rng = random.Random(0)
    records = [
        {"id": rng.choice([None, 200 - number]), "premise": rng.choice(["a", "a", " ", None])}
        | {"hypothesis": "b", "label": rng.choice([0, 1, 2, 2.0, -1, "-", "", None])}
        for number in range(200)
    ]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    _, examples = read_training(str(tmp_path), task("entailment"))
    assert len(examples.skipped) == 3
    assert len({each.id for each in examples.items}) + sum(examples.skipped.values()) == 200


@pytest.mark.parametrize("missing", ["NaN", "null", "#N/A", "<NA>", "-1", "-1.0"])
def test_a_missing_label_is_no_class(save, missing):
    spec, training = read_training(save(f"0 1 {missing} 1 0"), task("classification"))
    assert (spec.classes, written(training, spec)) == (("0", "1"), ["0", "1", "1", "0"])


LEFT_OUT = "a label like NaN or -1 leaves its row out (1)"


@pytest.mark.parametrize(
    ("name", "labels", "warning"),
    [
        ("classification", "0 1 NaN", LEFT_OUT),
        ("classification", "a b #DIV/0!", LEFT_OUT),
        ("classification", "0 0 1 1 -1", LEFT_OUT),
        ("classification", "0 1 -1", "-1 is trained on like any label"),
        ("classification", "a b -", "- is trained on like any label"),
        ("stsb", "0.5 -1", "-1 is trained on like any label"),
        ("classification", "250 250.0 3", "the labels `250`, `250.0` are read as one class"),
        ("classification", "us US uk", "the labels `US`, `us` are read as one class"),
        ("classification", "+ -", None),
        ("classification", "-1 1", None),
        ("stsb", "-1 -0.5 1 1.0", None),
    ],
)
def test_labels_that_may_be_mistakes_get_a_warning(save, name, labels, warning):
    spec, training = read_training(save(labels), task(name))
    found = [each.split(". If")[0] for each in suspicions.warnings(spec, [], training)]
    assert found == ([f"warning: {warning}"] if warning else [])


def test_a_score_of_minus_one_gets_a_warning_without_training(save):
    (warning,) = suspicions.warnings(task("stsb"), read_sets(save("0.5 -1"), task("stsb")))
    assert "-1 is scored like any label in a" in warning


def test_a_scored_file_is_not_trained_on_and_shared_or_cut_examples_are_counted(tmp_path, tiny_gpt):
    (tmp_path / "a.csv").write_text(f"text,label\na,0\n{'a ' * 14},1\n{'a ' * 15},1")
    (tmp_path / "b.csv").write_text("text,label\na,0\nb,1")
    data = FinetuneData(
        path=str(tmp_path), eval_path=str(tmp_path / "b.csv"), task="classification", length=16
    )
    job = FinetuneJob(FinetuneSettings(model=ModelConfig(name=str(tiny_gpt)), data=data))
    assert job.notes == [
        "3 examples, in the classes 0, 1",
        "warning: the training files hold 1 of the 2 examples of b. "
        "b/unseen is scored without them.",
        "Cut to 16 tokens in train: 1 of 3 examples",
    ]


@pytest.mark.parametrize(
    "content", ["Reviews,\na,1\nb,0\nsentence,label\nc,1", "Oslo\nMadrid\nSentence\nParis"]
)
def test_rows_above_the_header_are_counted(tmp_path, content):
    (tmp_path / "a.csv").write_text(content)
    (examples,) = read_sets(str(tmp_path), TASKS["sst2"])
    assert (len(examples.items), examples.skipped) == (1, {"row above the header": 2})


@pytest.mark.parametrize(
    "labels",
    [
        *("a b a;b", "a|b b|a c", "x,y x y,z z", "a,b a,c b,c", "a b a,c b,d"),
        *("[1,0,0] [0,1,1]", "['a'] ['b','c']", "101 205 101,205"),
    ],
)
def test_several_labels_in_a_cell_are_refused(save, labels):
    with pytest.raises(UserError, match="multi-label tasks are not supported"):
        read_training(save(labels), task("classification"))


@pytest.mark.parametrize(
    "labels", ["a b a+b", "Paris,Texas Paris,France Rome", "[1,0] [0,1]", "[0,10) [10,20)"]
)
def test_a_class_may_have_a_comma(save, labels):
    assert len(read_training(save(labels), task("classification"))[0].classes) == len(
        labels.split()
    )


@pytest.mark.parametrize(
    ("labels", "is_named"),
    [("0.5 1 1.5 2 2.5 3", True), ("12 40 55 61 78 99", True), ("1 2 3 4 5 6 7", False)],
)
def test_scores_are_not_learnt_as_classes_in_silence(save, labels, is_named):
    spec, examples = read_training(save(labels), task("classification"))
    assert ("data.task=regression" in "".join(suspicions.warnings(spec, [], examples))) == is_named
    spec, examples = read_training(save(labels), task("regression"))
    assert written(examples, spec) == list(map(float, labels.split()))


def test_the_majority_class_has_its_score_beside_the_models(save):
    spec, examples = read_training(save("a b b b"), task("classification"))
    always_a = predictions.LabelledSet(examples, [np.array([1.0, 0.0])] * 4)
    found = predictions.results([always_a], spec)["train"]
    assert (found["accuracy"], found["majority"]) == (25, 75)
