"""Every user of tables takes every format."""

import csv
import datetime
import decimal
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from data_prep import reading
from data_prep.common.errors import UserError
from data_prep.documents import names
from data_prep.facts.files import read_facts
from data_prep.options import TextOptions
from data_prep.tables import Table
from kgplm_jax.classification import datasets, settings, tasks
from kgplm_jax.fact_check import files as claims
from kgplm_jax.qa.files import QuestionFile
from kgplm_jax.ranking.files import read_answers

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


def sheet(folder, *rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(folder / "a.xlsx")
    return folder / "a.xlsx"


def test_line_breaks_in_cells_leave_a_sheet_its_rows(tmp_path):
    path = sheet(tmp_path, ["my\nnotes", "text"], ["a\rb", " A\nB"], [None, 0.00001], [None, 1e15])
    rows = Table(path).rows_under(["text"], "")
    assert [(place[-5:], row["text"]) for place, row in rows] == [
        ("row 2", " A\nB"),
        ("row 3", "0.00001"),
        ("row 4", "1000000000000000"),
    ]


def test_a_list_may_stand_in_any_column_of_a_sheet(tmp_path):
    path = sheet(tmp_path, [], [None, "Lee; Ann"], [None, "Paris, Texas"])
    assert list(names.read(path)) == read_answers(path)[""] == ["Lee; Ann", "Paris, Texas"]


def test_a_cell_that_says_text_is_no_heading(tmp_path):
    path = sheet(tmp_path, ["field", "kind", "size"], ["Town", "Text", 20])
    assert texts(path) == ["field: Town; kind: Text; size: 20"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (pa.array([1931.0, float("nan")]), "1931"),
        (pa.array([0.1, None], pa.float32()), "0.1"),
        (pa.array([decimal.Decimal("1.50"), None]), "1.50"),
        (pa.array([datetime.datetime(2020, 1, 2), None]), "2020-01-02"),
        (pa.array([datetime.datetime(2020, 1, 2, 3, 4), None]), "2020-01-02 03:04:00"),
        (pa.array(["Zoë".encode(), None]), "Zoë"),
    ],
)
def test_parquet_cells_read_as_in_a_sheet(tmp_path, cells, expected):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"answer": cells, "text": cells, "picture": [b"\xff"] * 2}), path)
    assert read_answers(path) == {"": [expected]}
    assert list(claims.read(str(path))[1][str(path)].values()) == [expected, ""]


PROSE = "Ilse was born in Graz, and lived there for a good many years with her three sisters."


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", f"text\n{PROSE}"),
        ("a.csv", f'description\n"{PROSE}"'),
        ("a.csv", f'Notes, March\n\nid,text\n1,"{PROSE}"'),
        ("a.csv", f'Notes, March\nid,year,text\n1,2,"{PROSE}"'),
        ("a.csv", f'id,Full text of the note\n1,"{PROSE}"'),
        ("a.csv", f'remark,description\nChecked by the town clerk,"{PROSE}"'),
        ("a.json", json.dumps({"Text": PROSE, "Tags": ["a" * 99]})),
        ("a.json", json.dumps({"name": "Lives", "data": [{"text": PROSE}]})),
        ("a.json", json.dumps({"label": {}, "text": {"0": PROSE}})),
    ],
)
def test_the_text_is_found(write, name, content):
    assert texts(write(name, content)) == [PROSE]


def test_a_wrapped_heading_is_not_read_as_a_row(write):
    with pytest.raises(UserError, match="line 1: a heading runs over several lines"):
        texts(write("a.csv", 'text,"my\nnotes"\nIt rained.,x'))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "# Source: us\n# Made: today\nname\nAspirin\nASA"),
        ("a.csv", "name,otherNames\nAspirin,ASA"),
        ("a.csv", "name,aliases\nAspirin,['ASA']"),
        ("a.json", '{"entity": "Q1", "names": ["Aspirin", "ASA"], "types": ["drug"]}'),
    ],
)
def test_the_names_are_found(write, name, content):
    assert list(names.read(write(name, content))) == ["Aspirin", "ASA"]


def test_rows_that_were_sorted_above_the_header_are_reported(write):
    path = write("a.csv", "Ann,likes,tea\nsubject,relation,object\nZed,likes,jam")
    with pytest.warns(Warning, match="left out 1 row above the header") as warned:
        read_facts(path)
    assert len(warned) == 1


def test_a_record_of_a_question_reads_like_a_row(write):
    row = {"context": "A b", "question": "?", "answer1": "A", "answer2": "b", "answer_start": ""}
    (found,) = QuestionFile(write("a.jsonl", json.dumps(row)))
    assert found.questions[0].answers == ("A", "b")
