"""Reads a file of questions into passages. Each question gets an id and its answer's place."""

import collections
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from data_prep.common import lines
from data_prep.common.errors import UserError
from data_prep.tables.table import GRIDS, free_id
from kgplm_jax.qa import locating, records
from kgplm_jax.qa.locating import Place
from kgplm_jax.qa.records import EXAMPLE, TABLE_EXAMPLE, QuestionRecord


class Question(NamedTuple):
    id: str
    text: str
    answers: tuple[str, ...] = ()
    place: Place | None = None  # where the earliest answer is in the context
    unanswerable: bool = False  # the file says that the context holds no answer


class Context(NamedTuple):
    context: str
    questions: list[Question]


class QuestionFile:
    """Yields a file's passages. `faults` and `has_unanswerable` are set once it is fully read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.faults: collections.Counter[str] = collections.Counter()
        self.has_unanswerable = False
        self.has_answers = False

    def __iter__(self) -> Iterator[Context]:
        seen: set[str] = set()
        paragraphs, is_squad2, rows_above = records.read(self.path)
        self.faults += collections.Counter({"row above the header": rows_above})
        lacks_answers = False
        example = TABLE_EXAMPLE if lines.kind(self.path) in GRIDS else EXAMPLE
        for where, paragraph in paragraphs:
            asked, questions = paragraph.questions, []
            if paragraph.context is None or any(each.question is None for each in asked):
                raise UserError(f'{where}: no "context" or no "question"; write {example}')
            for each in asked:
                question_id = _given_id(each) or free_id(len(seen) + 1, self._given_ids)
                if question_id in seen:
                    self.faults["duplicate id"] += 1
                    continue
                seen.add(question_id)
                question = _question(where, question_id, each, paragraph.context, is_squad2)
                questions.append(question)
                self.has_answers |= bool(question.answers or each.is_impossible)
                lacks_answers |= question.unanswerable
            yield Context(paragraph.context, questions)
        if not seen:
            raise UserError(f"{self.path} holds no question; write one per line: {example}")
        self.has_unanswerable = is_squad2 or (lacks_answers and self.has_answers)

    @functools.cached_property
    def _given_ids(self) -> set[str]:
        paragraphs = records.read(self.path).paragraphs
        return {_given_id(each) for _, paragraph in paragraphs for each in paragraph.questions}


def _given_id(record: QuestionRecord) -> str:
    return next(iter(lines.strings(record.qid, record.id)), "")


def _question(
    where: str, question_id: str, record: QuestionRecord, context: str, is_squad2: bool
) -> Question:
    text = (record.question or "").strip()
    if record.is_impossible:
        return Question(question_id, text, unanswerable=True)
    given = record.given_answers(where)
    answers = [
        (str(each.text), each.answer_start) for each in given or [] if str(each.text).strip()
    ]
    texts = [answer for answer, _ in answers]
    places = [
        locating.checked((first, last + 1), str(each.text or ""), context)
        for each in record.detected_answers or []
        for first, last in each.char_spans
    ]
    places = places or [locating.find(*answer, context) for answer in answers]
    if not any(places):
        places = [locating.find_respelled(*answer, context) for answer in answers]
        # A prediction is cut from the context, so it has the context's spelling.
        texts += [context[start:end] for start, end in filter(None, places)]
    # An empty list says "there is no answer". A blank answer is one that nobody has filled in.
    is_mrqa = record.qid is not None or record.detected_answers is not None
    is_empty = given is not None and not answers if is_squad2 else given == [] and not is_mrqa
    return Question(
        question_id,
        text,
        tuple(dict.fromkeys(texts)),
        min(filter(None, places), default=None),
        unanswerable=is_empty and record.is_impossible is None,
    )
