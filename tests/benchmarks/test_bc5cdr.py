"""The teaching set made from BC5CDR, and the scores of spans. The small sample is model-written."""

import csv
import gzip
import json

import pytest

from benchmarks import auto_spans
from benchmarks.teaching import bc5cdr
from data_prep.common.errors import UserError
from data_prep.matching.auto_spans import AutoSpans

TRAIN = """1|t|Zorafen and fever.
1|a|ZF, ZF, ZF or zorafen gave a rash but no cough.
1\t0\t7\tZorafen\tChemical\tC1
1\t12\t17\tfever\tDisease\tD1
1\t19\t21\tZF\tChemical\tC1
1\t23\t25\tZF\tChemical\tC1
1\t27\t29\tZF\tChemical\tC1
1\t33\t40\tzorafen\tChemical\tC1
1\t48\t52\trash\tDisease\tD2
1\t60\t65\tcough\tDisease\tD3
1\tCID\tC1\tD1
1\tCID\tC1\tD2
"""
DEV = """2|t|Cough and gout
2|a|after zorafen.
2\t0\t5\tCough\tDisease\tD3
2\t10\t14\tgout\tDisease\tD4
2\t21\t28\tzorafen\tChemical\tC1
2\tCID\tC1\tD3
2\tCID\tC1\tD4
"""


def save(folder, **splits):
    for split, text in splits.items():
        (folder / f"{split}.pubtator.txt.gz").write_bytes(gzip.compress(text.encode()))


def records(path):
    return list(map(json.loads, path.read_text().splitlines()))


def test_questions_use_full_names_and_the_control_has_no_taught_pair(tmp_path):
    save(tmp_path, train=TRAIN, dev=DEV)
    bc5cdr.write(tmp_path, tmp_path / "set", 1)
    taught, untaught = (records(tmp_path / f"set/{name}.jsonl") for name in ["taught", "untaught"])
    assert [(*q["masked_sentences"], q["obj_label"]) for q in taught + untaught] == [
        ("Zorafen can cause [MASK].", "fever"),
        ("Fever can be caused by [MASK].", "zorafen"),
        ("Zorafen can cause [MASK].", "rash"),
        ("Rash can be caused by [MASK].", "zorafen"),
        ("Zorafen can cause [MASK].", "gout"),
        ("Gout can be caused by [MASK].", "zorafen"),
    ]
    assert taught[1]["obj_aliases"] == ["ZF", "Zorafen"]
    [text] = records(tmp_path / "set/texts.jsonl")
    assert text["spans"][-1] == {"start": 60, "end": 65, "entity": "D3", "types": ["Disease"]}
    assert text["text"][60:65] == "cough"


def test_mistakes_are_named(tmp_path):
    save(tmp_path, train=TRAIN, dev=DEV.replace("10\t14", "11\t15"))
    with pytest.raises(UserError, match="ask for 1 to 1"):
        bc5cdr.write(tmp_path, tmp_path / "set", 2)
    with pytest.raises(UserError, match="line 4: not valid PubTator"):
        bc5cdr.write(tmp_path, tmp_path / "set", 1)


def test_documents_rotate_through_the_formats(tmp_path):
    save(tmp_path, dev="".join(f"{n}|t|Title {n}\n{n}|a|p <b, [3H]\n\n" for n in range(14)))
    out = tmp_path / "out"
    bc5cdr.write_documents(tmp_path, out, 14)
    kinds = ["txt", "md", "html", "docx", "pdf"]
    single = {f"{n}.{kinds[n % 7]}" for n in range(14) if n % 7 < 5}
    assert {path.name for path in out.iterdir()} == single | {"abstracts.csv", "abstracts.jsonl"}
    assert "<p>p &lt;b, [3H]</p>" in (out / "2.html").read_text()
    rows = [*csv.DictReader((out / "abstracts.csv").read_text().splitlines())]
    assert rows + records(out / "abstracts.jsonl") == [
        {"pmid": str(n), "title": f"Title {n}", "abstract": "p <b, [3H]"} for n in [5, 12, 6, 13]
    ]


def test_scores_tell_exact_spans_from_overlapping_ones():
    texts = [("x" * 20, {(0, 2), (4, 8), (10, 12), (18, 20)})]
    found = [{(0, 2), (4, 5), (6, 8), (12, 14), (15, 16)}]
    assert auto_spans.scores(texts, found) == [1 / 4, 1 / 5, 2 / 4, 3 / 5, 8 / 20]


def test_most_real_spans_are_found_exactly(real_data):
    sets = dict(auto_spans.data_sets(real_data))
    for name, least in [("new-facts/texts.jsonl", 0.8), ("bc5cdr dev, first 100", 0.7)]:
        finder = AutoSpans.learn((text for text, _ in sets[name]), "en")
        found = [{span[:2] for span in finder.find(text)} for text, _ in sets[name]]
        assert auto_spans.scores(sets[name], found)[0] > least
