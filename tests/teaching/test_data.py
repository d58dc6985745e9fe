"""The model-written text and facts that come with the package."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
import transformers

import kgplm_jax

PACKAGE = Path(kgplm_jax.__file__).parent
COMMON_FACTS = PACKAGE / "pretraining/retention/data/common_facts.jsonl"
DEMO = PACKAGE / "demo"
TAUGHT, UNTAUGHT = DEMO / "taught.jsonl", DEMO / "untaught.jsonl"
DOCUMENTS = [file.read_text("utf-8") for file in sorted(DEMO.glob("documents/*.txt"))]
# The subject of a demo question: its first capitalized words other than "The".
SUBJECT = re.compile(r"(?!The )[A-Z]\w+(?: [A-Z]\w+)*")


def read_facts(file):
    """Returns (question, answer) pairs."""
    records = [json.loads(line) for line in file.read_text("utf-8").splitlines()]
    return [(record["masked_sentences"][0], record["obj_label"]) for record in records]


def words(text):
    return set(re.findall(r"\w+", text.replace("[MASK]", "").lower()))


def mentions(text, name):
    return re.search(rf"\b{re.escape(name)}\b", text) is not None


@pytest.mark.parametrize(("file", "count"), [(COMMON_FACTS, 300), (TAUGHT, 72), (UNTAUGHT, 72)])
def test_questions_are_distinct_and_have_one_mask_after_a_space(file, count):
    questions = [question for question, _ in read_facts(file)]
    assert len(questions) == len(set(questions)) == count
    assert [q for q in questions if not q.count("[MASK]") == q.count(" [MASK]") == 1] == []


def test_common_answers_are_single_tokens_and_none_dominates():
    tokenizer = transformers.AutoTokenizer.from_pretrained("distilroberta-base")
    answers = Counter(answer for _, answer in read_facts(COMMON_FACTS))
    assert [answer for answer in answers if len(tokenizer.tokenize(" " + answer)) != 1] == []
    assert max(answers.values()) <= 0.04 * answers.total()


def test_no_common_fact_is_in_the_replay_text():
    """A replayed fact cannot measure forgetting, so no line has a subject and its answer."""
    [replay] = PACKAGE.rglob("general.txt")
    lines = [words(line) for line in replay.read_text("utf-8").splitlines()]
    facts = read_facts(COMMON_FACTS)
    in_lines = Counter(word for line in lines for word in line)
    in_questions = Counter(word for question, _ in facts for word in words(question))
    for question, answer in facts:
        subject = {w for w in words(question) if in_questions[w] < 10 and in_lines[w] <= 45}
        assert subject, question
        assert not any(answer.lower() in line and subject & line for line in lines), question


def test_demo_documents_have_an_ordinary_length():
    assert len(DOCUMENTS) == 12
    for text in DOCUMENTS:
        assert 180 <= len(text.split()) <= 260
        assert text.count("\n\n") >= 2


def test_a_document_has_each_taught_subject_and_answer_but_not_the_wording():
    for question, answer in read_facts(TAUGHT):
        subject = SUBJECT.search(question)[0]
        assert any(mentions(text, subject) and mentions(text, answer) for text in DOCUMENTS)
        wording = max(question.removesuffix(" [MASK].").split(subject), key=len).strip().lower()
        assert wording not in "".join(DOCUMENTS).lower(), question


def test_untaught_facts_differ_only_in_subjects_that_no_document_has():
    """A model that learns only which answers go with a wording scores the same on both files."""
    known = words("".join(DOCUMENTS)) - {"group", "industries", "festival", "fair"}
    for (taught, answer), (untaught, same) in zip(
        *map(read_facts, (TAUGHT, UNTAUGHT)), strict=True
    ):
        assert (SUBJECT.sub("", taught, 1), answer) == (SUBJECT.sub("", untaught, 1), same)
        assert not words(SUBJECT.search(untaught)[0]) & known, untaught
