import gzip
import json
import random

import pytest

from data_prep.common import tokenizer
from data_prep.common.errors import UserError
from kgplm_jax.qa import datasets, overlap, predictions
from kgplm_jax.qa.files import Question, QuestionFile
from kgplm_jax.qa.scoring import PredictedAnswer, scores
from kgplm_jax.qa.settings import ReadingConfig
from kgplm_jax.qa.windows import PairTemplate, Windows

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
    "list": json.dumps([ASKED | {"context": CONTEXT, "answers": ["Oslo"]}], indent=1),
    "headings": json.dumps({"ID": "q", "Question": "Where?", "Context": CONTEXT, "Answer": "Oslo"}),
    "other keys": json.dumps(
        ASKED
        | {"context": CONTEXT, "answer_text": "Oslo", "header": {}, "paragraphs": 1, "_id": {}}
    ),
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
    ("data", "answers", "expected"),
    [
        ("dev-v1.1", "predictions-v1.1-bert-ensemble", (86.2062, 92.1956)),
        ("dev-v2.0", "predictions-v2.0-bert", (78.7417, 81.7753)),
    ],
)
def test_the_scorers_give_the_leaderboards_figures(real_data, data, answers, expected):
    file = QuestionFile(real_data / f"squad/{data}.json.gz")
    questions = [question for passage in file for question in passage.questions]
    given = json.loads(gzip.decompress((real_data / f"squad/{answers}.json.gz").read_bytes()))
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


def questions_of(tmp_path, content, name="a.jsonl"):
    if not isinstance(content, str):
        asked = {"question": "Where?", "context": CONTEXT}
        content = "\n".join(json.dumps(asked | record) for record in content)
    (tmp_path / name).write_text(content)
    return [question for passage in QuestionFile(tmp_path / name) for question in passage.questions]


@pytest.mark.parametrize("place", [0, 1, 9])
def test_a_question_without_an_id_takes_no_others_id(tmp_path, place):
    records = [{"id": 2} if number == place else {} for number in range(10)]
    ids = [each.id for each in questions_of(tmp_path, records)]
    assert len(set(ids)) == 10 and ids[place] == "2" and ids[4] == "5"


@pytest.mark.parametrize(
    ("marked", "answer"),
    [
        ("In 2015 the club won <5> cups.", "5"),
        ("It had 3.5 or 5,000 fans, on the A5, and <5>.", "5"),
        ("The party liked <art>.", "art"),
        ("Zoe\u0301 met <Zoe>.", "Zoe"),
        ("They ran <5>km.", "5"),
        ("它在<北京>市。北京。", "北京"),
        ("<한국>의 수도", "한국"),
        ("It cost US<$5>.", " $5 "),
        ("In 2015 the club won.", "5"),
        ("The party left.", "art"),
        ("Born in <1990>.", 1990),
    ],
)
def test_an_answer_is_located_as_whole_words(tmp_path, marked, answer):
    context = marked.replace("<", "").replace(">", "")
    (question,) = questions_of(tmp_path, [{"context": context, "answers": [answer]}])
    place = (marked.index("<"), marked.index(">") - 1) if "<" in marked else None
    assert (question.answers, question.place) == ((str(answer),), place)


@pytest.mark.parametrize("answers", ["[3.50]", "3.50", '[{"text": 3.50}]', '{"text": [3.50]}'])
def test_a_number_is_an_answer_as_it_is_written(tmp_path, answers):
    line = f'{{"context": "3.5 or 3.50", "question": "?", "answers": {answers}}}'
    assert questions_of(tmp_path, line) == [Question("1", "?", ("3.50",), (7, 11))]


def test_a_stated_start_is_believed(tmp_path):
    records = [
        {"context": "2015, 5", "answers": [{"text": "5", "answer_start": 3}]},
        {"answer": "Oslo", "answer_start": 32},
    ]
    assert [each.place for each in questions_of(tmp_path, records)] == [(3, 4), (32, 36)]


BLANKS = [[""], [" "], "", None, {"text": [""], "answer_start": [-1]}]


@pytest.mark.parametrize("is_squad2", [False, True])
def test_a_blank_answer_is_not_an_unanswerable_question(tmp_path, tiny_model, is_squad2):
    records = [{"answers": ["Oslo"]}, {"answers": [], "is_impossible": False}]
    records += [{"answers": each} for each in BLANKS] + [{"is_impossible": True}] * is_squad2
    questions_of(tmp_path, records)
    (questions,) = datasets.read_sets(str(tmp_path), tokenizer.load(str(tiny_model)))
    assert questions.faults == {"no answer given": 1 + len(BLANKS)}
    assert questions.notes.has_unanswerable == is_squad2
    assert predictions.scored(questions).sum() == 1 + is_squad2


@pytest.mark.parametrize(
    "content",
    [
        f"id,context,question,answer\nq,{CONTEXT},Where?,Oslo\n",
        f"Quiz\n\nQuestion;ID;Answer 1;Answer 2;Context\r\nWhere?;q;;Oslo;{CONTEXT}\r\n;;;;\r\n",
        f'qid\tcontext\tquestion\tanswers\nq\t{CONTEXT}\tWhere?\t["Oslo"]\t\n',
        f"id,context,question,answer_text,answer_start,is_impossible\nq,{CONTEXT},Where?,Oslo,9,FALSE",
    ],
    ids=range(4),
)
def test_a_table_gives_the_same_question(tmp_path, content):
    assert questions_of(tmp_path, content, "a.csv") == [Question("q", "Where?", ("Oslo",), (9, 13))]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("passage,question\na,b", "nor a table with the columns `context` and `question`"),
        ("context,question,answer\na,b,['a']", "line 2: the answers cannot be read"),
        ("context,question,answer_start\na,b,first", "line 2.*a number for answer_start"),
        ("context,question,Question\na,b,c", "several columns"),
        ("context,question\n", "holds no question.*below the header"),
        ("context,question\na", "line 2.*a cell for each column"),
    ],
)
def test_a_bad_table_is_named(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        questions_of(tmp_path, content, "a.csv")


def test_every_question_is_trained_on_or_counted(tmp_path, tiny_model):
    rng, words = random.Random(0), tokenizer.load(str(tiny_model))
    records = [
        {
            "id": rng.choice([None, rng.randint(1, 300)]),
            "question": rng.choice(["Where?", "Where?", " "]),
            "context": rng.choice([CONTEXT, CONTEXT * 9, " "]),
            "answers": rng.choice([["Oslo"], ["Lima"], [CONTEXT * 8], [], *BLANKS]),
        }
        for _ in range(300)
    ]
    questions_of(tmp_path, records)
    (questions,) = datasets.read_training(str(tmp_path), words)
    reading = ReadingConfig(length=48, question_length=8)
    windows = Windows(questions, PairTemplate.of(words), reading, training=True)
    assert len(windows.faults) == 6
    assert len(set(windows.question)) + sum(windows.faults.values()) == len(records)


def test_a_file_may_leave_all_its_questions_blank(tmp_path, tiny_model):
    questions_of(tmp_path, [{"question": "", "answers": ["Oslo"]}])
    words = tokenizer.load(str(tiny_model))
    (questions,) = datasets.read_training(str(tmp_path), words)
    windows = Windows(questions, PairTemplate.of(words), ReadingConfig(), training=True)
    assert (len(windows), windows.faults) == (1, {})


@pytest.mark.parametrize(
    ("answer", "written"),
    [
        ("Zo\xeb Berg", "Zoe\u0308 Berg"),
        ("Zoe\u0308 Berg", "Zo\xeb Berg"),
        ("O'Hara", "O’Hara"),
        ("5 km", "5\xa0km"),
        ("new york", "New\r\nYork"),
    ],
)
def test_an_answer_is_found_in_the_contexts_spelling(tmp_path, answer, written):
    (question,) = questions_of(tmp_path, [{"context": f"To {written}.", "answers": [answer]}])
    assert (question.answers, question.place) == ((answer, written), (3, 3 + len(written)))


@pytest.mark.parametrize(
    ("text", "span", "located"),
    [
        ("Ana Berg", [12, 19], "Ana Berg"),  # counted in UTF-16
        ("The band", [24, 27], "band"),  # MRQA leaves articles out
        ("A. Berg", [10, 17], "Ana Berg"),
    ],
)
def test_a_span_is_checked_against_its_text(tmp_path, text, span, located):
    context = "🎉🎉 We met Ana Berg. The band left."
    detected = [{"text": text, "char_spans": [span]}]
    record = {"context": context, "answers": [text], "detected_answers": detected}
    (question,) = questions_of(tmp_path, [record])
    assert context[slice(*question.place)] == located


def test_rows_above_the_header_are_counted_but_a_title_is_not(tmp_path):
    (tmp_path / "a.csv").write_text(
        "Quiz,,\nAda left.,Who?,Ada\ncontext,question,answer\nBo,Who?,Bo"
    )
    file = QuestionFile(tmp_path / "a.csv")
    assert (len(list(file)), file.faults) == (1, {"row above the header": 1})


def test_dev_questions_that_are_trained_on_are_counted(tmp_path, tiny_model):
    records = [{}, {"question": "Who?"}, {"context": CONTEXT.replace("left Oslo", "Oslo left")}]
    questions_of(tmp_path, records[:1], "train.jsonl")
    questions_of(tmp_path, records, "dev-a.jsonl")
    questions_of(tmp_path, [{"id": "x"}], "dev-b.jsonl")
    questions_of(tmp_path, records[1:], "dev-c.jsonl")
    words = tokenizer.load(str(tiny_model))
    dev, training = (
        read(str(tmp_path), words) for read in (datasets.read_sets, datasets.read_training)
    )
    assert overlap.warnings(overlap.seen(dev, training)) == [
        "warning: the training files hold 1 of the 3 questions of dev-a. "
        "dev-a/unseen is scored without them.",
        "warning: dev-b is also trained on",
    ]
