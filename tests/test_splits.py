import os
import random

import pytest

from data_prep.common.errors import UserError
from kgplm_jax import splits

KINDS = splits.Kinds((".csv",), (".tsv",))


def save(folder, names):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return str(folder)


def names(files, folder):
    return " ".join(str(file.relative_to(folder)) for file in files)


@pytest.mark.parametrize(
    ("files", "trained", "scored"),
    [
        ("train.csv dev.csv test.csv", "train.csv", "dev.csv"),
        ("reviews.csv test.csv", "reviews.csv", "test.csv"),
        ("a.csv TestSet.csv myTest.csv", "a.csv", "TestSet.csv myTest.csv"),
        ("contest.csv SemEval.csv eval.csv", "SemEval.csv contest.csv", "eval.csv"),
        ("a/train.csv a/dev.csv b/x.csv b/test.csv", "a/train.csv b/x.csv", "a/dev.csv b/test.csv"),
        (
            "train/a.csv train/b_train.csv train/test.csv val/c.csv",
            "train/a.csv train/b_train.csv",
            "val/c.csv",
        ),
        (
            "eye_test_train.csv x_train.csv train_test.csv dev.csv",
            "eye_test_train.csv x_train.csv",
            "dev.csv",
        ),
        ("train.txt dev.txt notes.csv", "train.txt", "dev.txt"),
        ("train.csv train.tsv dev.tsv", "train.csv", "dev.tsv"),
        ("a.csv devtest.csv testb.csv tst1.csv", "a.csv", "devtest.csv testb.csv tst1.csv"),
        ("a.csv devel.csv", "a.csv", "devel.csv"),
        ("a.tsv holdout.tsv.gz", "a.tsv", "holdout.tsv.gz"),
    ],
)
def test_a_folder_is_split(tmp_path, files, trained, scored):
    folder = save(tmp_path, files)
    assert names(splits.for_training(folder, KINDS), tmp_path) == trained
    assert names(splits.for_scoring(folder, KINDS, folder), tmp_path) == scored


@pytest.mark.parametrize("name", ["train.csv", "train/a.csv", "a/trainset.csv", "reviews.csv"])
def test_a_folder_of_training_files_is_not_scored(tmp_path, name):
    folder = save(tmp_path, name)
    with pytest.raises(UserError, match=f"a dev split.*only `{name}`"):
        splits.for_scoring(folder, KINDS, folder)
    assert splits.for_scoring(str(tmp_path / name), KINDS, folder) == [tmp_path / name]


def test_test_files_are_trained_on_only_by_name(tmp_path):
    folder = save(tmp_path, "dev.csv test.csv")
    with pytest.raises(UserError, match=r"no file to train on.*`dev\.csv`, `test\.csv`"):
        splits.for_training(folder, KINDS)
    with pytest.raises(UserError, match=r"also matches `test\.csv`"):
        splits.for_training(f"{folder}/*.csv", KINDS)
    assert splits.for_training(f"{folder}/test.csv", KINDS) == [tmp_path / "test.csv"]


def test_every_file_is_used_or_named_and_none_is_used_twice(tmp_path, capsys):
    rng, words = random.Random(0), ["a", "b", "train", "dev", "test"]
    for number in range(40):
        own = {"a.csv", "dev.csv", "train.csv"} | {
            rng.choice(["", "x/", "test/"]) + rng.choice(words) + rng.choice([".csv", ".xlsx"])
            for _ in range(15)
        }
        root = tmp_path / str(number)
        folder = save(root, " ".join(own))
        trained = names(splits.for_training(folder, KINDS), root).split()
        count, left = capsys.readouterr().err.split("Left out ")[1].split(": ")
        assert {*trained, *left.strip("`\n").split("`, `")} == own
        assert int(count.split()[0]) + len(trained) == len(own)
        scored = names(splits.for_scoring(folder, KINDS, folder), root).split()
        capsys.readouterr()
        assert not set(trained) & set(scored) and "test" not in " ".join(trained)


@pytest.mark.parametrize(
    ("files", "training", "scoring", "trained", "scored"),
    [
        ("a.csv b.csv", "", "b.csv", "a.csv", "b.csv"),
        ("a.csv check/b.csv", "", "check", "a.csv", "check/b.csv"),
        ("a.csv check/b.csv", "**/*.csv", "check", "a.csv", "check/b.csv"),
        ("train.csv test.csv", "*.csv", "test.csv", "train.csv", "test.csv"),
        ("a/train.csv a/dev.csv b/train.csv", "", "a", "a/train.csv b/train.csv", "a/dev.csv"),
        ("a.csv", "", "a.csv", "a.csv", "a.csv"),
    ],
)
def test_what_is_scored_is_left_out_of_training(
    tmp_path, capsys, files, training, scoring, trained, scored
):
    folder = save(tmp_path, files)
    training, scoring = f"{folder}/{training}", f"{folder}/{scoring}"
    assert names(splits.for_training(training, KINDS, scoring), tmp_path) == trained
    assert (os.path.basename(scored) in capsys.readouterr().err) == (scored != trained)
    assert names(splits.for_scoring(scoring, KINDS, training), tmp_path) == scored


def test_a_pipe_is_read_once(tmp_path):
    folder, (reader, writer) = save(tmp_path, "dev.csv"), os.pipe()
    os.write(writer, b"text,label")
    os.close(writer)
    pipe = f"/dev/fd/{reader}"
    assert splits.for_scoring(folder, KINDS, pipe) == [tmp_path / "dev.csv"]
    assert splits.for_training(f"{folder}/dev.csv", KINDS, pipe) == [tmp_path / "dev.csv"]
    assert splits.for_training(pipe, KINDS, folder)[0].read_text() == "text,label"
    os.close(reader)
