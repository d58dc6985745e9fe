"""The records of a file of questions: MRQA's JSON Lines, SQuAD's JSON, or the rows of a table."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from data_prep.common import lines
from data_prep.common.errors import UserError
from data_prep.tables import Row, Table, key, spreadsheets

EXAMPLE = '{"id": "1", "context": "...", "question": "...", "answers": ["..."]}'
TABLE_EXAMPLE = "a cell for each column, below the header context,question,answer"

_NEEDED = "context", "question"
_FIELDS = (*_NEEDED, "id", "qid", "qas", "answer_start", "detected_answers", "is_impossible")
_ANSWER = re.compile(r"answer(s|text|\d*)(#\d+)?")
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
    answers: Any = None
    answer: Any = None
    answer_start: int | list[int] | None = None
    detected_answers: list[_Detected] | None = None
    is_impossible: bool | None = None

    def given_answers(self, where: str) -> list[Answer] | None:
        """Returns the answers, also blank ones, or None if the record has no such field."""
        try:
            given, other = self.answers, self.answer
            if isinstance(given, bytes):  # JSON in a table's cell
                given = msgspec.json.Decoder(float_hook=str).decode(given)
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
    table = Table(path)
    start = "" if table.kind in (".parquet", *spreadsheets.ENDINGS) else lines.start(path)
    if not (re.search(r'"paragraphs"\s*:', start) and re.search(r'"data"\s*:', start)):
        header = table.header(lambda line: len({*_NEEDED} & {*map(key, line.headings)}))
        if table.is_grid and not table.is_empty():
            if not header or not {*_NEEDED} <= {*map(key, header.headings)}:
                raise UserError(
                    f"{path} is neither JSON nor a table with the columns `context` and "
                    "`question`; give it the header context,question,answer"
                )
            table.require_once(header.headings, (*_NEEDED, "answer_start", "is_impossible"))
        rows = table.rows(header, EXAMPLE, fill=False)
        # MRQA's first line describes the file.
        rows = ((at, row) for at, row in rows if "header" not in row or {*row} & {*_FIELDS[:5]})
        found = ((where, _paragraph(where, row, table.is_grid)) for where, row in rows)
        return Content(found, rows_above=table.rows_above(header))
    try:
        squad = msgspec.json.Decoder(_Squad, strict=False, float_hook=str).decode(lines.whole(path))
    except (msgspec.DecodeError, RecursionError) as error:
        problem = f"{path} is not a whole SQuAD file ({error})"
        raise UserError(f"{problem}; fix it or download it again") from error
    articles = enumerate(squad.data, 1)
    found = ((f"{path}, article {n}", each) for n, one in articles for each in one.paragraphs)
    return Content(found, str(squad.version).lower().lstrip("v").startswith("2"))


def _paragraph(where: str, row: Row, is_grid: bool) -> Paragraph:
    """`answer1` and `answer2` are both answers, and an empty cell is no value."""
    fields = {name: row[key(name)] for name in _FIELDS if key(name) in row}
    fields = {name: x for name, x in fields.items() if name in _NEEDED or str(x).strip()}
    answers = {name: x for name, x in row.items() if _ANSWER.fullmatch(name) and x is not None}
    if is_grid:
        cells = [cell.strip() for cell in answers.values()] or [""]
        fields["answers"] = cells[0].encode() if _SEVERAL_ANSWERS.match(cells[0]) else cells
    else:
        fields["answers"], others = answers.pop("answers", None), list(answers.values())
        are_texts = len(others) > 1 and all(isinstance(each, str | int) for each in others)
        fields["answer"] = others if are_texts else next(iter(others), None)
    try:
        return msgspec.convert(fields, Paragraph, strict=False)
    except msgspec.ValidationError as error:
        cure = "write a number for answer_start, and true or false for is_impossible"
        raise UserError(f"{where}: {error}; {cure if is_grid else f'write {EXAMPLE}'}") from error
