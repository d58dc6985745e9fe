"""Reads one file of a task into rows of text. The labels stay as they are written."""

import collections
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import ftfy
import msgspec

from data_prep.common import paths
from data_prep.common.errors import UserError
from data_prep.tables import Row, Table, free_id, key
from kgplm_jax.classification.columns import IDS, find_columns, find_header
from kgplm_jax.classification.tasks import TaskSpec

_EXAMPLE = '{"text": "A fine film.", "label": "good"}'


class TaskRow(NamedTuple):
    place: str
    id: str
    texts: tuple[str, ...]
    choices: tuple[str, ...]
    label: str


class TaskFile(NamedTuple):
    path: Path
    spec: TaskSpec  # With the columns that were found.
    rows: list[TaskRow]
    skipped: collections.Counter[str]


def read_file(path: Path, spec: TaskSpec, needs_labels: bool) -> TaskFile:
    table = Table(path)
    if table.is_empty():
        raise UserError(f"{path} is empty; check the path")
    header = find_header(table, spec) if table.is_grid else None
    records = list(table.rows(header, _EXAMPLE, fill=False))
    headings = list(table.headings.values())
    if spec.name == "race" and "questions" in table.headings:
        records = [(at, each) for at, row in records for each in _race_questions(path, at, row)]
        headings = ["id", "article", "question", "options", "answer"]
    if not (header or records):
        raise UserError(f"{path} holds no question; add one, or move the file away")
    top = f"{path}, line {header.line or 1}" if header else records[0][0]
    spec, keys = find_columns(top, headings, spec, needs_labels), set(map(key, headings))
    label = spec.label if key(spec.label) in keys and spec.label else ""
    needed = [name for name in (*spec.columns, *spec.choices[:2], label) if name]
    id_key = next((each for each in IDS if each in keys), "id")
    rows = []
    skipped = +collections.Counter({"row above the header": table.rows_above(header)})
    given_ids = {_cell(place, record, id_key) for place, record in records}
    for number, (place, record) in enumerate(records, 1):
        missing = [name for name in needed if key(name) not in record]
        if missing and not spec.broken_rows:
            raise UserError(f"{place}: `{missing[0]}` is missing; add it, or delete the row")
        if missing:
            skipped["row cut short"] += 1
            continue
        row_id = _cell(place, record, id_key) or free_id(number, given_ids)
        written = _cell(place, record, label) if label else ""
        texts, choices = _texts(place, record, spec), _choices(place, record, spec)
        rows.append(TaskRow(place, row_id, texts, choices, written))
    if not rows and not skipped:
        raise UserError(f"{path} holds no example; write one per line below the header")
    has_labels = any(row.label for row in rows)
    if needs_labels and rows and not has_labels:
        raise UserError(f"{path}: the column `{label}` is empty; training needs labels")
    reasons = [_skip_reason(row, spec, has_labels) for row in rows]
    skipped.update(filter(None, reasons))
    kept = [row for row, reason in zip(rows, reasons, strict=True) if not reason]
    return TaskFile(path, spec, kept, skipped)


class _RacePassage(msgspec.Struct):
    article: str
    questions: list[str]
    options: list[list[str]]
    answers: list[str] = []
    id: str = ""


def _race_questions(path: Path, place: str, fields: Row) -> Iterator[Row]:
    try:
        passage = msgspec.convert(fields, _RacePassage)
    except msgspec.ValidationError as error:
        raise UserError(f"{place}: {error}; write the passage as RACE does") from error
    count = len(passage.questions)
    if len(passage.options) != count or len(passage.answers) not in (0, count):
        raise UserError(f"{place}: give `options` and `answers` an entry for each question")
    for index, question in enumerate(passage.questions):
        yield {
            "id": f"{passage.id or paths.shown(path.name)}:{index + 1}",
            "article": passage.article,
            "question": question,
            "options": passage.options[index],
            "answer": passage.answers[index] if passage.answers else "",
        }


def _cell(place: str, record: Row, name: str) -> str:
    return _as_text(place, name, record.get(key(name)))


def _as_text(place: str, name: str, value: Any) -> str:
    if isinstance(value, list | dict):
        raise UserError(f"{place}: `{name}` holds several values; write one text or number")
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value).strip()


def _texts(place: str, record: Row, spec: TaskSpec) -> tuple[str, ...]:
    texts = tuple(clean(_cell(place, record, name), spec.as_written) for name in spec.columns)
    if spec.kind != "multiple_choice":
        return texts
    if spec.joined or len(texts) == 1 or not texts[0]:
        return " ".join(filter(None, texts)), ""
    return texts


def _choices(place: str, record: Row, spec: TaskSpec) -> tuple[str, ...]:
    choices = []
    for name in spec.choices:
        value = record.get(key(name))
        if len(spec.choices) == 1 and not isinstance(value, list):
            raise UserError(
                f"{place}: `{name}` is not a list of answers in JSON Lines; "
                "name a column for each answer with data.choices"
            )
        values = value if isinstance(value, list) else [value]
        choices += [clean(_as_text(place, name, each), spec.as_written) for each in values]
    while choices and not choices[-1]:
        choices.pop()
    return tuple(choices)


@functools.lru_cache(maxsize=64)  # A passage is repeated for each of its questions.
def clean(text: str, as_written: bool) -> str:
    # Plain ASCII skips ftfy, which would not change it but would take minutes on MNLI.
    if as_written or (text.isascii() and text.isprintable() and "&" not in text):
        return text
    return ftfy.fix_text(text).replace("\xa0", " ").strip()


def _skip_reason(row: TaskRow, spec: TaskSpec, has_labels: bool) -> str:
    """Returns the reason why a row must be skipped, or "" if it is usable."""
    has_choices = spec.kind == "multiple_choice"
    if not all(row.texts[:1] if has_choices else row.texts):
        return "empty text"
    if has_choices and (len(row.choices) < 2 or not all(row.choices)):
        return "empty choice"
    if has_labels and not row.label:
        return "no label"
    return ""
