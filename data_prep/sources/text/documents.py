"""Reads a user's plain text or JSON Lines files as articles."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import msgspec

from data_prep.articles import Article, Span
from data_prep.common import lines
from data_prep.common.errors import UserError

# Plain text with no blank line for this many characters is split at the end of a line.
ARTICLE_CHARACTERS = 1_000_000

PLAIN = (".txt", ".text", ".md")
_EXAMPLE = '{"text": "In Paris.", "spans": [{"start": 3, "end": 8, "entity": "Q90"}]}'


class _SpanRecord(msgspec.Struct):
    start: int
    end: int
    entity: str | int | None = None
    type: str | int | list[str | int] | None = None
    types: str | int | list[str | int] | None = None


class _DocumentRecord(msgspec.Struct):
    text: str
    spans: list[_SpanRecord] | None = None


def read_articles(path: Path) -> Iterator[Article]:
    first = next((line.strip() for _, line in lines.numbered(path) if line.strip()), "")
    if lines.kind(path) in lines.JSON_LINES or first.startswith('{"'):
        for place, record in lines.records(path, _DocumentRecord, _EXAMPLE):
            spans = _spans(record, place)
            yield Article(record.text if record.text.strip() else "", spans)
    else:
        yield from _plain_articles(path)


def _plain_articles(path: Path) -> Iterator[Article]:
    held: list[str] = []
    size = 0
    for line in itertools.chain((line.strip() for _, line in lines.numbered(path)), [""]):
        if held and (not line or size > ARTICLE_CHARACTERS):
            yield Article("\n".join(held), [])
            held, size = [], 0
        if line:
            held.append(line)
            size += len(line)


def _spans(record: _DocumentRecord, place: str) -> list[Span]:
    spans: list[Span] = []
    for given in sorted(record.spans or [], key=lambda span: span.start):
        where = f"{place}: the span {given.start}-{given.end}"
        if given.start < 0 or given.end > (length := len(record.text)):
            advice = "count code points from 0, with the end exclusive"
            raise UserError(f"{where} lies outside its text of {length} characters; {advice}")
        written = record.text[given.start : max(given.end, 0)]
        name = written.strip()
        if not name:
            raise UserError(f"{where} holds no text; its end must lie after its last character")
        start = given.start + written.index(name)
        if spans and start < spans[-1].end:
            raise UserError(f"{where} overlaps {spans[-1].start}-{spans[-1].end}; keep one of them")
        entity = lines.strings(given.entity, name)[0]
        spans.append(Span(start, start + len(name), entity, lines.strings(given.type, given.types)))
    return spans
