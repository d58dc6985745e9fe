"""Reads the records of CSV, TSV, JSON, JSON Lines and Parquet files, and finds their text."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from data_prep.articles import Article
from data_prep.common import lines, tables
from data_prep.common.errors import UserError, listed
from data_prep.sources.text import given_spans
from data_prep.sources.text.skipping import NotReadError

Records = Iterator[tuple[str, dict[str, Any]]]  # Each with its place: "FILE, line N".

_SAMPLE = 200  # The number of records from which the column is chosen.
_PROSE_CHARACTERS = 25  # The least mean length of a column of text with an unusual heading.
_CLEAR_LEAD = 3  # A column is the obvious one if it has this many times the text of any other.
_USUAL = re.compile(r"(text|content|body|abstract|document|article|passage|paragraph|sentence)s?")
_NOT_WORDS = re.compile(r"[!-~]*|[\W\d_]*")  # An id, a URL, a number or a date.
_HEADING = re.compile(r"(?=.*[^\W\d]).{0,39}[^.!?。]")


def table(path: Path, wanted: str | None, skipped: Counter[str]) -> Records:
    text = lines.all_lines(path)
    if not any(map(str.strip, text)):
        return
    header = _header(path, text, wanted)
    if above := tables.lines_above(text, header):
        skipped["above_the_header"] += above
    seen: Counter[str] = Counter()
    headings = [h if (n := _tally(seen, h)) == 1 else f"{h}.{n}" for h in header.headings]
    for number, cells in tables.rows(path, text, header):
        row = itertools.zip_longest(headings, cells[: len(headings)], fillvalue="")
        yield f"{path}, line {number}", dict(row)


def json(path: Path, *_: object) -> Records:
    return lines.objects(path, "text", given_spans.EXAMPLE)


def parquet(path: Path, *_: object) -> Records:
    try:
        with path.open("rb") as file:
            batches = pq.ParquetFile(file).iter_batches(1024)
            for number, row in enumerate((r for each in batches for r in each.to_pylist()), 1):
                yield f"{path}, row {number}", row
    except (pa.ArrowException, OSError, ValueError) as error:
        cure = "write it again, or leave it out"
        raise UserError(f"cannot read {path} as Parquet ({error}); {cure}") from error


def articles(
    path: Path, records: Records, wanted: str | None, columns: Counter[str]
) -> Iterator[Article]:
    """Yields an article for each record, even without text. Counts the column in `columns`."""
    sample = list(itertools.islice(records, _SAMPLE))
    if not sample:
        return
    column = _text_column(path, [record for _, record in sample], wanted)
    columns[column] += 1
    key = next((h for _, record in sample for h in record if same_heading(h, "spans")), "spans")
    for place, record in itertools.chain(sample, records):
        if (text := _text(record.get(column, ...))) is None:
            fault = "is not text" if column in record else "is missing"
            raise UserError(f"{place}: `{column}` {fault}; write {given_spans.EXAMPLE}")
        spans = given_spans.read(record[key], text, place) if record.get(key) else []
        yield Article(text if text.strip() else "", spans)


def same_heading(one: str, other: str | None) -> bool:
    return other is not None and one.strip().casefold() == other.strip().casefold()


def _text(value: Any) -> str | None:
    """Returns None if the value is not text. A list of strings is a list of paragraphs."""
    if isinstance(value, str):
        return value
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return "\n".join(value)
    return "" if value is None else None


def _text_column(path: Path, sample: list[dict[str, Any]], wanted: str | None) -> str:
    headings = list(dict.fromkeys(heading for record in sample for heading in record))
    for name in (wanted, "text"):
        if found := [heading for heading in headings if same_heading(heading, name)]:
            return name if name in found else found[0]
    sizes: Counter[str] = Counter()
    for heading in (each for each in headings if not same_heading(each, "spans")):
        values = [value for record in sample if isinstance(value := record.get(heading), str)]
        size = sum(len(value) for value in values if not _NOT_WORDS.fullmatch(value))
        is_prose = size >= _PROSE_CHARACTERS * max(sum(map(bool, values)), 1)
        if is_prose or _USUAL.fullmatch(heading.lower()):
            sizes[heading] = sum(len(_text(record.get(heading)) or "") for record in sample)
    if not sizes:
        reason = f"no column of text among {listed(headings, 8)}"
        raise NotReadError(reason, "name one with --text-column")
    most = max(sizes.values())
    rivals = [h for h in headings if h in sizes and sizes[h] * _CLEAR_LEAD >= most]
    if len(rivals) > 1:
        cure = "choose one with --text-column"
        raise UserError(f"{path}: the text may be in any of {listed(rivals)}; {cure}")
    return rivals[0]


def _header(path: Path, text: list[str], wanted: str | None) -> tables.Header:
    """Returns the first line that names the text's column, or else the widest line of headings."""

    def width(header: tables.Header) -> int:
        filled = list(filter(None, header.headings))
        return len(filled) if all(map(_HEADING.fullmatch, filled)) else 0

    def names_the_column(header: tables.Header) -> int:
        return sum(same_heading(h, wanted) or same_heading(h, "text") for h in header.headings)

    possible = list(tables.headers(path, text))
    first = next((each for each in possible if width(each) > 1), None)
    top = [each for each in possible if first is None or each.line <= first.line]
    best = max(
        top,
        key=lambda each: (
            bool(names_the_column(each)),
            width(each) > 1 and width(each),
            any(_USUAL.fullmatch(heading.lower()) for heading in each.headings),
            each.line == 1 and bool(width(each)),
        ),
    )
    if not (names_the_column(best) or width(best)):
        raise UserError(f"{path} has no header; add a first line that names the column `text`")
    return best


def _tally(seen: Counter[str], heading: str) -> int:
    seen[heading] += 1
    return seen[heading]
