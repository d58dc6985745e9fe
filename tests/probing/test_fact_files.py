"""Facts as tables and as cloze sentences. `test_facts.py` has LAMA's layout."""

import csv
import gzip
import json
import os
import random
import threading

import pytest

from data_prep.common.errors import UserError
from data_prep.facts.files import cloze_facts, read_facts, write_facts

BORN = "Ann was born in [MASK]."
HEADER = "subject,relation,object"
TABLE = f"{HEADER}\nAnn,was born in,Oslo\n"


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        data = (content if isinstance(content, str) else json.dumps(content)).encode()
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return tmp_path / name

    return write


def asked(facts):
    return {name: [(f.question, *f.answers) for f in each] for name, each in facts.sets.items()}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", TABLE),
        ("a.csv.gz", TABLE),
        ("a.txt", TABLE.replace(",", "\t")),
        (
            "a.CSV",
            "\ufeffBirths\r\n\r\nObject; Subject;Relation\r\n;;\r\nOslo ;Ann;was born in\r\n",
        ),
        ("a.tsv", "head\trelation\ttail\nAnn\twas_born_in\tOslo"),
        ("a.csv", f"{HEADER}\nAnn,[X] was born in [Y].,Oslo"),
        ("a.csv", f"{HEADER},template\nAnn,P19,Oslo,[x] was born in [y]."),
        ("a.csv", f"{HEADER},text\nAnn,was born in,Oslo,Ann is from Oslo."),
        ("a.csv", f"{HEADER},subjectLabel,objectLabel\nQ1,was born in,Q2,Ann,Oslo"),
        ("a.csv", "sentence,answer\nAnn was born in ____.,Oslo"),
        ("a.csv", "subject,prompt,answer\nAnn,[X] was born in [Y].,Oslo"),
        ("a.csv", f",masked_sentences,obj_label\n0,['{BORN}'],Oslo"),
        ("a.jsonl", {"masked_sentences": [BORN], "obj_label": "Oslo"}),
        ("a.jsonl", {"masked_sentences": BORN, "obj_label": "Oslo", "sub_label": "Ann"}),
        ("a.jsonl", {"masked_sentences": ["Ann was", "born in <mask>."], "obj_label": "Oslo"}),
        ("a.json", [{"subject": "Ann", "relation": "was born in", "object": "Oslo"}]),
        ("relations.jsonl", {"subject": "Ann", "relation": "was born in", "object": "Oslo"}),
    ],
)
def test_one_fact_in_many_forms(save, name, content):
    assert asked(read_facts(save(name, content))) == {name.split(".")[0]: [(BORN, "Oslo")]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", f"{HEADER}\nAnn,was born in,Oslo | Norway|007.10"),
        ("a.csv", f"{HEADER},aliases\nAnn,was born in,Oslo,Norway; 007.10"),
        ("a.csv", f"{TABLE}Ann,was born in,Norway\nAnn,was born in,007.10"),
        ("a.jsonl", {"sentence": BORN, "obj_label": ["Oslo", "Norway"], "aliases": "007.10"}),
        ("a.jsonl", {"sentence": BORN, "obj_label": "Oslo", "obj_aliases": ["Norway", "007.10"]}),
    ],
)
def test_aliases_and_several_true_objects(save, name, content):
    assert asked(read_facts(save(name, content))) == {"a": [(BORN, "Oslo", "Norway", "007.10")]}


def test_a_number_stays_as_it_is_written(save):
    file = save("a.jsonl", '{"sentence": "It costs [MASK].", "answer": 1.10}')
    assert read_facts(file).distinct()[0].object == "1.10"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Ann,was born in,Oslo", "a.csv holds no facts. Give a table whose header"),
        (f"{TABLE}Bo,was born in,", "line 3: the answer is empty"),
        (f"{TABLE},was born in,Rome", "line 3: a label is missing, empty"),
        (f"{TABLE}Bo,was born in,Rome, Italy", "line 3: more cells"),
        (f"{TABLE}Bo,P19,Rome", "line 3: the relation 'P19' cannot stand between"),
        (f"{TABLE}Bo,[X] was born in,Rome", r"line 3: .* exactly one \[Y\]"),
        (f"{HEADER},Object\nBo,is,a,b", "several columns are headed `object`"),
        ("sentence,answer\nAnn is here.,Ann", "line 2: .* has 0 masks"),
        ("sentence,answer\n[MASK] [MASK] is here.,Ann Berg", "line 2: .* has 2 masks"),
        ("sentence,answer\n[X] was born in [Y].,Oslo", "line 2: .* Give the subject"),
    ],
)
def test_an_unclear_table_is_refused_with_its_cause(save, content, message):
    with pytest.raises(UserError, match=message):
        read_facts(save("a.csv", content))


def test_commas_separate_paths(save, save_facts):
    files = [save(name, TABLE) for name in ("x/a.csv", "y/a.csv", "y/a.tsv", "b, c.csv")]
    folder = save_facts({"TREx/P19": [("Ann", "Oslo")]})
    joined = ", ".join(map(str, [*files[:3], folder, files[0]]))
    assert list(read_facts(joined).sets) == ["x/a", "y/a", "y/a.tsv", "T-REx"]
    assert list(read_facts(files[3]).sets) == ["b, c"]
    with pytest.raises(UserError, match=r"missing\.csv: no such file"):
        read_facts(f"{files[0]},missing.csv")


def test_files_that_are_left_out_are_named(save, tmp_path, recwarn):
    save("a.csv", TABLE)
    for name in ("b.docx", "c\x1b\udce9.txt", "empty.jsonl"):
        save(name, "")
    save("texts.jsonl", {"text": "Ann was born in Oslo."})
    assert list(read_facts(tmp_path).sets) == ["a"]
    assert [str(each.message) for each in recwarn] == [
        r"left out 2 files with other endings: `b.docx`, `c \xe9.txt`",
        "left out 2 files with no facts: `empty.jsonl`, `texts.jsonl`",
    ]


@pytest.mark.parametrize(
    ("top", "row"), [(HEADER, "Ann %d,is in,Oslo"), ("", '{"text": "%d [MASK]", "answer": "a"}')]
)
def test_a_pipe_gives_all_its_rows(tmp_path, top, row):
    os.mkfifo(pipe := tmp_path / "pipe")
    text = "\n".join([top, *(row % number for number in range(5000))])
    threading.Thread(target=pipe.write_text, args=[text], daemon=True).start()
    assert len(read_facts(pipe).sets["pipe"]) == 5000


@pytest.mark.parametrize("seed", range(30))
def test_every_row_is_used_or_counted(tmp_path, seed):
    draws = random.Random(seed)
    words = ["Ann", "Zoë", "a, b", "a;b", 'the "Bo"', "007", "NA", "=1+1", "#1", "[MASK]", "object"]
    rows = [
        [draws.choice(words), draws.choice(["is", "is in"]), draws.choice(words)]
        for _ in range(draws.randint(1, 60))
    ]
    file = tmp_path / draws.choice(["a.csv", "a.tsv", "a.jsonl"])
    with file.open("w", encoding="utf-8", newline="") as out:
        if file.suffix == ".jsonl":
            records = (dict(zip(HEADER.split(","), row, strict=True)) for row in rows)
            out.write("\n\n".join(map(json.dumps, records)))
        else:
            delimiter = draws.choice(",;") if file.suffix == ".csv" else "\t"
            csv.writer(out, delimiter=delimiter).writerows([HEADER.split(","), [], *rows])
    facts = read_facts(file)
    found = {(f.subject, f.relation, answer) for f in facts.sets["a"] for answer in f.answers}
    assert found == set(map(tuple, rows))
    assert len(facts.sets["a"]) + facts.skipped["a"].total() == len(rows)


def test_cloze_sentences_from_python(tmp_path):
    pairs = [(BORN, ["Oslo", "Norway"]), ("Bo was born in <mask>.", 1941)]
    expected = {"Own": [(BORN, "Oslo", "Norway"), ("Bo was born in [MASK].", "1941")]}
    assert asked(cloze_facts(pairs)) == asked(read_facts(write_facts(pairs, tmp_path))) == expected
    assert list((cloze_facts(pairs, "a") | cloze_facts(pairs, "b")).sets) == ["a", "b"]
    with pytest.raises(UserError, match="both have a set named Own"):
        cloze_facts(pairs) | cloze_facts(pairs)
    for wrong in ([], [BORN], [(BORN, None)]):
        with pytest.raises(UserError, match="Florence"):
            cloze_facts(wrong)
