import gzip
import json

import pytest

from data_prep.common import tokenizer
from data_prep.common.errors import UserError
from kgplm_jax.qa import datasets
from kgplm_jax.qa.files import Question, QuestionFile
from kgplm_jax.qa.scoring import PredictedAnswer, scores

CONTEXT = "Ada left Oslo. [SEP] Bo came to Oslo."
ASKED = {"id": "q", "question": " Where? "}
ANSWER = {"text": "Oslo", "answer_start": 9}
DETECTED = [{"text": "oslo", "char_spans": [[32, 35], [9, 12]]}]


def squad(*qas, context=CONTEXT, **top):
    return json.dumps(
        {"data": [{"paragraphs": [{"context": context, "qas": qas}]}], **top}, indent=1
    )


def mrqa(*qas):
    return json.dumps({"header": {}}) + "\n" + json.dumps({"context": CONTEXT, "qas": qas}) + "\n"


FORMS = {
    "squad": squad(ASKED | {"answers": [ANSWER]}),
    "moved": squad(ASKED | {"answers": [ANSWER | {"answer_start": 11}]}),
    "mrqa": mrqa(
        ASKED | {"id": "x", "qid": "q", "answers": ["Oslo"], "detected_answers": DETECTED}
    ),
    "flat": json.dumps(ASKED | {"context": CONTEXT, "answers": ["Oslo"]}),
    "datasets": json.dumps(
        ASKED | {"context": CONTEXT, "answers": {"text": ["Oslo"], "answer_start": [9]}}
    ),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["a.json", "a.jsonl.gz"])
def test_every_form_gives_the_same_question(tmp_path, form, name):
    content = ("\ufeff" + FORMS[form] + "\n\n").replace("\n", "\r\n").encode()
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    file = QuestionFile(tmp_path / name)
    assert list(file) == [(CONTEXT, [Question("q", "Where?", ("Oslo",), (9, 13))])]
    assert file.has_answers and not file.has_unanswerable


@pytest.mark.parametrize(
    ("content", "has_answers", "has_unanswerable"),
    [
        (squad(ASKED | {"answers": [], "is_impossible": True}), True, True),
        (squad(ASKED | {"answers": []}, ASKED | {"id": "r", "answers": [ANSWER]}), True, True),
        (squad(ASKED, version="v2.0"), False, True),
        (squad(ASKED | {"answers": []}, version="1.1"), False, False),
        (mrqa(*(ASKED | {"qid": n, "answers": ["Oslo"] * n} for n in (0, 1))), True, False),
    ],
)
def test_unanswerable_questions_are_recognised(tmp_path, content, has_answers, has_unanswerable):
    (tmp_path / "a.json").write_text(content)
    file = QuestionFile(tmp_path / "a.json")
    list(file)
    assert (file.has_answers, file.has_unanswerable) == (has_answers, has_unanswerable)


def test_faulty_examples_are_counted_and_the_cache_follows_the_content(tmp_path, monkeypatch):
    records = [
        ASKED | {"context": CONTEXT, "answers": ["Oslo"]},
        ASKED | {"context": CONTEXT, "answers": ["Ada"]},
        ASKED | {"id": "2", "context": " ", "answers": ["Oslo"]},
        ASKED | {"id": "3", "context": CONTEXT, "answers": ["Lima"]},
        ASKED | {"id": "4", "context": CONTEXT},
    ]
    file, bert = tmp_path / "dev.jsonl", tokenizer.load("bert-base-cased")
    file.write_text(json.dumps(records[0]))
    assert not datasets.read_sets(str(file), bert)[0].faults
    file.write_text("\n".join(map(json.dumps, records)))
    datasets.read_sets(str(file), bert)
    monkeypatch.delattr(datasets, "_build")
    (questions,) = datasets.read_sets(str(tmp_path), bert)
    reasons = "duplicate id", "empty context", "answer not located", "no answer given"
    assert (questions.name, questions.faults) == ("dev", dict.fromkeys(reasons, 1))
    assert bert.sep_token_id not in questions.passages["tokens"][0].as_py()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(FORMS["mrqa"].encode())[:-20], "check that the file is whole"),
        (FORMS["squad"].encode()[:-20], "not a whole SQuAD file"),
        (FORMS["mrqa"].encode() + b"{oops\n", "line 3"),
        (b'{"text": "A sentence."}', 'line 1: no "context"'),
        (b'{"header": {}}\n', "holds no question"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, message):
    file = tmp_path / ("a.jsonl.gz" if content.startswith(b"\x1f") else "a.jsonl")
    file.write_bytes(content)
    with pytest.raises(UserError, match=message):
        list(QuestionFile(file))


@pytest.mark.parametrize(
    ("data", "predictions", "expected"),
    [
        ("dev-v1.1", "predictions-v1.1-bert-ensemble", (86.2062, 92.1956)),
        ("dev-v2.0", "predictions-v2.0-bert", (78.7417, 81.7753)),
    ],
)
def test_the_scorers_give_the_leaderboards_figures(real_data, data, predictions, expected):
    file = QuestionFile(real_data / f"squad/{data}.json.gz")
    questions = [question for passage in file for question in passage.questions]
    given = json.loads(gzip.decompress((real_data / f"squad/{predictions}.json.gz").read_bytes()))
    found = [PredictedAnswer(given[each.id]) for each in questions]
    result = scores(found, [each.answers for each in questions], file.has_unanswerable)
    assert (round(result["exact_match"], 4), round(result["f1"], 4)) == expected


def test_two_empty_answers_agree_only_in_squad_2():
    assert scores([PredictedAnswer("")], [["The"]], False)["f1"] == 0
    assert scores([PredictedAnswer("")], [["The"]], True)["f1"] == 100


def test_the_best_threshold_is_the_best_of_all():
    gold = [["a b"], [], ["c"], [], ["d"], []]
    found = list(
        map(PredictedAnswer, ["b x", "x", "c", "y", "d", "z"], [-2, -1, 3, 3, 1, float("inf")])
    )
    result = scores(found, gold, True)
    for metric in ("exact_match", "f1"):

        def at(threshold, metric=metric):
            moved = [
                PredictedAnswer(each.text, each.no_answer_margin - threshold) for each in found
            ]
            return scores(moved, gold, True)[metric]

        best = result[f"best_{metric}"]
        assert best == pytest.approx(max(map(at, range(-4, 5))))
        assert best == pytest.approx(at(result[f"best_{metric}_threshold"]))
        assert best > result[metric]
