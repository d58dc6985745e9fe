"""Every user of tables takes every format."""

import csv
import datetime
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from data_prep import reading
from data_prep.common.errors import UserError
from data_prep.documents import names
from data_prep.options import TextOptions
from data_prep.tables import Table
from kgplm_jax.classification import datasets, settings, tasks
from kgplm_jax.fact_check import files as claims
from kgplm_jax.facts.files import read_facts
from kgplm_jax.qa.files import QuestionFile

ROW = {"Text": "Ann was born in 1931.", "Name": "Ann", "Label": "true", "Context": "In 1931."}
ROW |= {"Subject": "Ann", "Relation": "was born in", "Answer": 1931}
SPEC = tasks.spec_of(settings.TaskData(task="classification"))


def texts(path):
    return [each.text for each in reading.read(str(path), TextOptions()).documents]


USERS = {
    "documents": (texts, [ROW["Text"]] * 2),
    "names": (lambda path: list(names.read(path)), ["Ann"]),
    "facts": (lambda path: [x.statement for x in read_facts(path).distinct()], [ROW["Text"]]),
    "claims": (
        lambda path: [x for _, x in claims.read_labelled(str(path), 0).values()],
        [False, True],
    ),
    "questions": (
        lambda path: [x.questions[0].answers for x in QuestionFile(path)],
        [("1931",)] * 2,
    ),
    "examples": (
        lambda path: datasets.read_training(str(path), SPEC)[0].classes,
        ("false", "true"),
    ),
}


def save(path, rows):
    grid = [["My export"], [], list(rows[0]), *(list(row.values()) for row in rows)]
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        book.active.append(["Read me first"])
        sheet = book.create_sheet("Data")
        for row in grid:
            sheet.append(row)
        book.save(path)
    elif path.suffix == ".parquet":
        never = pa.array([2**31 - 1] * len(rows), pa.date32())  # PostgreSQL's `infinity`
        pq.write_table(pa.Table.from_pylist(rows).append_column("until", never), path)
    elif path.suffix == ".json":
        path.write_text(json.dumps({"version": "1", "data": rows}))
    else:
        with path.open("w", newline="") as file:
            csv.writer(file, delimiter=";").writerows(grid)
    return path


@pytest.mark.parametrize("ending", ["csv", "json", "parquet", "xlsx"])
@pytest.mark.parametrize("user", USERS)
def test_each_user_reads_each_format(tmp_path, user, ending):
    own = {
        "facts": "Subject Relation Answer",
        "questions": "Context Answer",
        "names": "Name Label",
    }.get(user, "Text Label")
    rows = [{key: ROW[key] for key in own.split()} for _ in range(2)]
    rows[1] |= {"Label": "false"} if "Label" in own else {}
    rows = [row | ({"Question": "When?"} if user == "questions" else {}) for row in rows]
    function, expected = USERS[user]
    found = function(save(tmp_path / f"a.{ending}", rows))
    assert found[-len(expected) :] == expected
    assert len(found) == len(expected) + (
        (user, ending) == ("documents", "xlsx")
    )  # the other sheet


def test_two_sheets_that_could_both_be_meant_are_named(tmp_path):
    book = openpyxl.Workbook()
    for name in "train", "dev":
        book.create_sheet(name).append(["text", "label"])
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(UserError, match="sheets `train`, `dev`"):
        Table(tmp_path / "a.xlsx").header(["text"])


def test_a_cell_reads_as_it_was_typed(tmp_path):
    row = {"a": 3.0, "b": 0.1 + 0.2, "c": True, "d": datetime.date(2020, 1, 2)}
    assert list(Table(save(tmp_path / "a.xlsx", [row])).first("ab").values()) == [
        "3",
        "0.3",
        "true",
        "2020-01-02",
    ]


def test_no_text_is_lost_in_silence(write):
    long = "Ilse was born in Graz, and lived there."
    assert texts(write("a.json", json.dumps({"doc1": long, "doc2": "Short"}))) == [long, "Short"]
    splits = {"description": long * 9, "train": [{"text": "A"}], "test": [{"text": "B"}]}
    with pytest.raises(UserError, match="several lists, `train`, `test`"):
        texts(write("b.json", json.dumps(splits)))
    for rows in "1,Ilse was born in Graz\n2,Dario was born in Naples", f"{long}\n{long}":
        with pytest.raises(UserError, match="has no header"):
            texts(write("c.csv", rows))
