"""Reads MRQA's JSON Lines and SQuAD's JSON. The format is detected from the content."""

import collections
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from data_prep.common import lines
from data_prep.common.errors import UserError

ENDINGS = tuple(kind + packed for kind in lines.JSON_LINES for packed in ("", *lines.COMPRESSIONS))
_EXAMPLE = '{"id": "1", "context": "...", "question": "...", "answers": ["..."]}'

Place = tuple[int, int]  # in characters, with the end exclusive


class Question(NamedTuple):
    id: str
    text: str
    answers: tuple[str, ...] = ()
    place: Place | None = None  # where the earliest answer is in the context


class Passage(NamedTuple):
    context: str
    questions: list[Question]


class _AnswerRecord(msgspec.Struct):
    text: str
    answer_start: int | None = None


class _Columns(msgspec.Struct):
    """Answers as Hugging Face's `datasets` writes them."""

    text: list[str]
    answer_start: list[int] = []


class _Detected(msgspec.Struct):
    char_spans: list[tuple[int, int]]  # inclusive


class _QuestionRecord(msgspec.Struct):
    question: str | None = None
    id: str | int | None = None
    qid: str | int | None = None
    answers: list[str | _AnswerRecord] | _Columns | str | None = None
    answer: str | None = None
    detected_answers: list[_Detected] | None = None
    is_impossible: bool = False


class _Paragraph(_QuestionRecord):
    """A context with several questions in `qas`, or a record of one context and one question."""

    context: str | None = None
    qas: list[_QuestionRecord] | None = None
    header: dict | None = None


class _SquadArticle(msgspec.Struct):
    paragraphs: list[_Paragraph]


class _Squad(msgspec.Struct):
    data: list[_SquadArticle]
    version: str | float = ""


class QuestionFile:
    """Yields a file's passages. `faults` and `has_unanswerable` are set once it is fully read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.faults: collections.Counter[str] = collections.Counter()
        self.has_unanswerable = False
        self.has_answers = False

    def __iter__(self) -> Iterator[Passage]:
        seen: set[str] = set()
        marks_unanswerable = lacks_answers = False
        for where, paragraph in self._paragraphs():
            asked = [paragraph] if paragraph.qas is None else paragraph.qas
            if paragraph.context is None or any(each.question is None for each in asked):
                raise UserError(f'{where}: no "context" or no "question"; write {_EXAMPLE}')
            questions = []
            for each in asked:
                question_id = lines.strings(each.qid, each.id, len(seen) + 1)[0]
                if question_id in seen:
                    self.faults["duplicate id"] += 1
                    continue
                seen.add(question_id)
                questions.append(_question(question_id, each, paragraph.context))
                self.has_answers |= bool(questions[-1].answers) or each.is_impossible
                marks_unanswerable |= each.is_impossible
                is_mrqa = each.qid is not None or each.detected_answers is not None
                lacks_answers |= not (is_mrqa or each.answers is None or questions[-1].answers)
            yield Passage(paragraph.context, questions)
        if not seen:
            raise UserError(f"{self.path} holds no question; write one per line: {_EXAMPLE}")
        self.has_unanswerable |= marks_unanswerable or (lacks_answers and self.has_answers)

    def _paragraphs(self) -> Iterator[tuple[str, _Paragraph]]:
        if not re.search(r'"paragraphs"\s*:', lines.start(self.path)):
            records = lines.records(self.path, _Paragraph, _EXAMPLE)
            yield from ((where, each) for where, each in records if each.header is None)
            return
        try:
            squad = msgspec.json.decode(lines.whole(self.path), type=_Squad, strict=False)
        except (msgspec.DecodeError, RecursionError) as error:
            problem = f"{self.path} is not a whole SQuAD file ({error})"
            raise UserError(f"{problem}; fix it or download it again") from error
        self.has_unanswerable = str(squad.version).lower().lstrip("v").startswith("2")
        for number, article in enumerate(squad.data, 1):
            yield from ((f"{self.path}, article {number}", each) for each in article.paragraphs)


def _question(question_id: str, record: _QuestionRecord, context: str) -> Question:
    given = [] if record.is_impossible else record.answers or record.answer or []
    if isinstance(given, _Columns):
        starts = [*given.answer_start, *[None] * len(given.text)]
        given = list(map(_AnswerRecord, given.text, starts))
    listed = [given] if isinstance(given, str) else given
    answers = [_AnswerRecord(each) if isinstance(each, str) else each for each in listed]
    answers = [each for each in answers if each.text.strip()]
    spans = [(a, b + 1) for each in record.detected_answers or [] for a, b in each.char_spans]
    places = (_trimmed(place, context) for place in spans or [_find(a, context) for a in answers])
    return Question(
        question_id,
        (record.question or "").strip(),
        tuple(dict.fromkeys(each.text for each in answers)),
        min(filter(None, places), default=None),
    )


def _find(answer: _AnswerRecord, context: str) -> Place:
    """Finds the answer nearest to its stated start, which changed line endings may have moved."""
    start = answer.answer_start
    if start is None or start < 0 or not context.startswith(answer.text, start):
        found = [match.start() for match in re.finditer(re.escape(answer.text), context)]
        start = min(found, key=lambda each: abs(each - (answer.answer_start or 0)), default=-1)
    return start, start + len(answer.text)


def _trimmed(place: Place, context: str) -> Place | None:
    start, end = place
    text = context[start:end] if 0 <= start < end <= len(context) else ""
    if not text.strip():
        return None
    return end - len(text.lstrip()), start + len(text.rstrip())
