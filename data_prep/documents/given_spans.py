"""Reads and checks the spans that a record gives with its text."""

import re
import unicodedata
from typing import Any

import msgspec

from data_prep.common import lines
from data_prep.common.errors import UserError
from data_prep.documents.document import Span

EXAMPLE = '{"text": "In Paris.", "spans": [{"start": 3, "end": 8, "entity": "Q90"}]}'
_HOW_TO_COUNT = "count code points from 0, with the end exclusive"
_TWO_UNITS = re.compile("[\U00010000-\U0010ffff]")
_WORD_START, _WORD_END = re.compile(r"\b\w"), re.compile(r"(?<=\w)\b")


class _Given(msgspec.Struct):
    start: int
    end: int
    text: Any = None
    entity: str | int | None = None
    type: str | int | list[str | int] | None = None
    types: str | int | list[str | int] | None = None
    label: Any = None


def read(field: Any, text: str, place: str) -> list[Span]:
    """`field` is a list of objects or, in a table, its JSON."""
    try:
        field = msgspec.json.decode(field) if isinstance(field, str) else field
        listed = msgspec.convert(field, list[_Given], strict=False)
    except msgspec.DecodeError as error:
        raise UserError(f"{place}: in `spans`: {error}; write {EXAMPLE}") from error
    if _counts_utf16(listed, text):
        fault = "the spans cut words, because their offsets count UTF-16 units"
        raise UserError(f"{place}: {fault}; {_HOW_TO_COUNT}")
    spans: list[Span] = []
    for given in sorted(listed, key=lambda span: span.start):
        where = f"{place}: the span {given.start}-{given.end}"
        written = text[max(given.start, 0) : max(given.end, 0)]
        if isinstance(given.text, str) and _plain(given.text) != _plain(written):
            fault = f"holds {written[:80]!r}, not its own text {given.text[:80]!r}"
            raise UserError(f"{where} {fault}{_cause(given, text)}; {_HOW_TO_COUNT}")
        if given.start < 0 or given.end > len(text):
            fault = f"lies outside its text of {len(text)} characters"
            raise UserError(f"{where} {fault}; {_HOW_TO_COUNT}")
        name = written.strip()
        if not name:
            raise UserError(f"{where} holds no text; its end must lie after its last character")
        start = given.start + written.index(name)
        if spans and start < spans[-1].end:
            raise UserError(f"{where} overlaps {spans[-1].start}-{spans[-1].end}; keep one of them")
        types = lines.strings(given.type, given.types) or lines.strings(given.label)
        spans.append(Span(start, start + len(name), lines.strings(given.entity, name)[0], types))
    return spans


def _counts_utf16(listed: list[_Given], text: str) -> bool:
    """JavaScript and Java count an emoji twice. A span with its own text is checked by that."""
    if not _TWO_UNITS.search(text) or any(isinstance(span.text, str) for span in listed):
        return False

    def are_whole_words(text: str) -> bool:
        return all(
            0 <= span.start < span.end <= len(text)
            and _WORD_START.match(text, span.start)
            and _WORD_END.match(text, span.end)
            for span in listed
        )

    return are_whole_words(_TWO_UNITS.sub(r"\g<0>\g<0>", text)) and not are_whole_words(text)


def _plain(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def _cause(given: _Given, text: str) -> str:
    """Names the way of counting that would make the offsets fit the span's own text."""
    start, end = given.start, given.end
    readings = {
        "count UTF-16 units": text.encode("utf-16-le")[2 * start : 2 * end].decode(
            "utf-16-le", "replace"
        ),
        "count bytes": text.encode()[start:end].decode(errors="replace"),
        "include the end": text[start : end + 1],
        "count from 1": text[start - 1 : end - 1],
    }
    fitting = (way for way, reading in readings.items() if reading == given.text)
    return next((f", because its offsets {way}" for way in fitting), "")
