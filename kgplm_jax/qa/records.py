"""The records of a file of questions: MRQA's JSON Lines, SQuAD's JSON, or the rows of a table."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from data_prep.common import lines, tables
from data_prep.common.errors import UserError

EXAMPLE = '{"id": "1", "context": "...", "question": "...", "answers": ["..."]}'
TABLE_EXAMPLE = "a cell for each column, below the header context,question,answer"

_NULL = msgspec.Raw(b"null")
_AS_WRITTEN = msgspec.json.Decoder(float_hook=str)  # keeps the last digit of 3.50
_NEEDED = {"context", "question"}
_COLUMNS = {name: name for name in (*_NEEDED, "id")}
_COLUMNS |= dict.fromkeys(("answer", "answers", "answertext"), "answer")
_COLUMNS |= {"qid": "id", "answerstart": "answer_start", "isimpossible": "is_impossible"}
_SEVERAL_ANSWERS = re.compile(r"""\[\s*(\]$|["']|\{\s*["'])|\{\s*["']text["']\s*:""")


class Answer(msgspec.Struct):
    text: str | int
    answer_start: int | None = None


class _AnswerColumns(msgspec.Struct):
    """Answers as Hugging Face's `datasets` writes them."""

    text: list[str | int]
    answer_start: list[int] = []


class _Detected(msgspec.Struct):
    char_spans: list[tuple[int, int]]  # inclusive
    text: str | int | None = None


class QuestionRecord(msgspec.Struct):
    question: str | None = None
    id: str | int | None = None
    qid: str | int | None = None
    answers: msgspec.Raw = _NULL
    answer: msgspec.Raw = _NULL
    answer_start: int | list[int] | None = None
    detected_answers: list[_Detected] | None = None
    is_impossible: bool | None = None

    def given_answers(self, where: str) -> list[Answer] | None:
        """Returns the answers, also blank ones, or None if the record has no such field."""
        try:
            given, other = map(_AS_WRITTEN.decode, (self.answers, self.answer))
            given = other if other not in (None, "") and given in (None, "", []) else given
            shape = list[str | int | Answer] | _AnswerColumns | str | int | None
            given = msgspec.convert(given, shape, strict=False)
        except (msgspec.DecodeError, RecursionError) as error:
            raise UserError(
                f'{where}: the answers cannot be read ({error}); write them as ["one", "another"]'
            ) from error
        if given is None:
            return None
        stated = self.answer_start
        if isinstance(given, _AnswerColumns):
            stated = given.answer_start
            given = given.text
        listed = given if isinstance(given, list) else [given]
        starts = [*(stated if isinstance(stated, list) else [stated]), *[None] * len(listed)]
        pairs = zip(listed, starts, strict=False)
        return [each if isinstance(each, Answer) else Answer(each, start) for each, start in pairs]


class Paragraph(QuestionRecord):
    """A context with several questions in `qas`, or a record of one context and one question."""

    context: str | None = None
    qas: list[QuestionRecord] | None = None

    @property
    def questions(self) -> list[QuestionRecord]:
        return [self] if self.qas is None else self.qas


class _SquadArticle(msgspec.Struct):
    paragraphs: list[Paragraph]


class _Squad(msgspec.Struct):
    data: list[_SquadArticle]
    version: str | float = ""


Paragraphs = Iterator[tuple[str, Paragraph]]  # each with its place in the file


class Content(NamedTuple):
    paragraphs: Paragraphs
    is_squad2: bool = False  # as the file says
    rows_above: int = 0  # above the header, as in a table that was sorted with its header


def read(path: Path) -> Content:
    start = lines.start(path).lstrip()
    if start and not re.match(r'[\[\s]*\{|\[\s*["\]]', start):
        text = [line for _, line in lines.numbered(path)]
        header = tables.find_header(path, text, lambda each: len(_NEEDED & set(_fields(each))))
        if header or lines.kind(path) not in lines.JSON_LINES:
            rows_above = tables.rows_above(text, header) if header else 0
            return Content(_table(path, text, header), rows_above=rows_above)
    if not (re.search(r'"paragraphs"\s*:', start) and re.search(r'"data"\s*:', start)):
        return Content(_json_records(path))
    try:
        squad = msgspec.json.decode(lines.whole(path), type=_Squad, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        problem = f"{path} is not a whole SQuAD file ({error})"
        raise UserError(f"{problem}; fix it or download it again") from error
    articles = enumerate(squad.data, 1)
    found = ((f"{path}, article {n}", each) for n, one in articles for each in one.paragraphs)
    return Content(found, str(squad.version).lower().lstrip("v").startswith("2"))


def _json_records(path: Path) -> Paragraphs:
    """Reads records whose keys may be spelled in all the ways of a table's headings."""
    for where, raw in lines.listed_records(path, dict[str, msgspec.Raw], EXAMPLE):
        others = (key for key in raw if key not in ("answers", "_id"))  # _id is a database's own
        fields = {_COLUMNS.get(_plain(key), key): raw[key] for key in others} | raw
        if "header" in fields and not {*_NEEDED, "qas"} & set(fields):  # MRQA's first line
            continue
        try:
            record = msgspec.json.decode(msgspec.json.encode(fields), type=Paragraph, strict=False)
        except (msgspec.DecodeError, RecursionError) as error:
            raise UserError(f"{where}: {error}; write one object a line: {EXAMPLE}") from error
        yield where, record


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())


def _fields(header: tables.Header) -> list[str]:
    """Returns the field of each column, or "". `answer1` and `answer2` are both answers."""
    names = map(_plain, header.headings)
    return [_COLUMNS.get(re.sub(r"(?<=^answer)\d+$", "", name), "") for name in names]


def _table(path: Path, text: list[str], header: tables.Header | None) -> Paragraphs:
    fields = _fields(header) if header else []
    if not header or not _NEEDED.issubset(fields):
        raise UserError(
            f"{path} is neither JSON nor a table with the columns `context` and `question`; "
            "give it the header context,question,answer"
        )
    for name in ("context", "question", "answer_start", "is_impossible"):
        if fields.count(name) > 1:
            raise UserError(f"{path}: several columns are headed `{name}`; rename all but one")
    for number, cells in tables.rows(path, text, header):
        where, pairs = f"{path}, line {number}", list(zip(fields, cells, strict=False))
        row = {name: cell for name, cell in pairs if cell.strip() or name in _NEEDED}
        answers = [cell.strip() for name, cell in pairs if name == "answer"] or [""]
        row.pop("answer", None)
        try:
            record = msgspec.convert(row, Paragraph, strict=False)
        except msgspec.ValidationError as error:
            cure = "write a number for answer_start, and true or false for is_impossible"
            raise UserError(f"{where}: {error}; {cure}") from error
        is_json = _SEVERAL_ANSWERS.match(answers[0])
        record.answers = msgspec.Raw(answers[0] if is_json else msgspec.json.encode(answers))
        yield where, record
