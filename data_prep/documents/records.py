"""Reads a table's rows as documents, and finds the column that holds their text."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator

from data_prep.common import paths
from data_prep.common.errors import UserError, listed
from data_prep.documents import given_spans
from data_prep.documents.document import Document
from data_prep.documents.skipping import NotReadError
from data_prep.tables import Header, Row, Table, key

_SAMPLE = 200  # the number of records from which the column is chosen
_PROSE_CHARACTERS = 25  # the least mean length of a column of text with an unusual heading
_LONGEST_CELL = 100  # characters; a longer one is running text
_CLEAR_LEAD = 3  # a column is the obvious one with this many times the text of any other
_USUAL = re.compile(r"(text|content|body|abstract|document|article|passage|paragraph|sentence)s?")
_ABOUT_THE_TEXT = "spans", "title", "name", "id", "url"
_NOT_WORDS = re.compile(r"[!-~]*|[\W\d_]*")  # an id, a URL, a number or a date
_SENTENCE = re.compile(r"\w \w.*[.!?]\s*$")
_HEADING = re.compile(r"(?=.*[^\W\d])(\S+ ){0,2}\S*[^.!?。\s]")


def documents(
    table: Table, wanted: str | None, columns: Counter[str], skipped: Counter[str]
) -> Iterator[Document]:
    """Yields a document for each row, even without text. Counts the column in `columns`."""
    header = _header(table, wanted)
    no_header = f"{table.path} has no header; add a first line that names the column `text`"
    if table.is_grid and not header:
        raise UserError(no_header)
    skipped += Counter(above_the_header=table.lines_above(header))
    rows, source = table.rows(header, given_spans.EXAMPLE), paths.shown(table.path)
    sample = list(itertools.islice(rows, _SAMPLE))
    is_one_object = len(sample) == 1 and table.kind == ".json"
    if is_one_object and len(texts := _texts_by_id(sample[0][1], wanted)) > 1:
        yield from (Document(text, [], source, table.headings[x]) for x, text in texts.items())
    elif sample:
        column = _text_column(table, [row for _, row in sample], wanted)
        is_known = column == key(wanted or "") or table.headings.keys() & _ABOUT_THE_TEXT
        if header and not is_known and len(table.headings[column].split()) > 2:  # it may be a row
            raise UserError(f"{no_header}, or name it with --text-column")
        columns[table.headings[column]] += 1
        for place, row in itertools.chain(sample, rows):
            if (text := _text(row.get(column, ...))) is None:
                fault = "is not text" if column in row else "is missing"
                name = table.headings[column]
                raise UserError(f"{place}: `{name}` {fault}; write {given_spans.EXAMPLE}")
            spans = given_spans.read(row["spans"], text, place) if row.get("spans") else []
            yield Document(
                text if text.strip() else "", spans, source, _text(row.get("title")) or ""
            )


def has_text_column(table: Table, wanted: str | None) -> bool:
    names = map(key, header.headings if (header := _header(table, wanted)) else ())
    return any(_USUAL.fullmatch(name) or (wanted and name == key(wanted)) for name in names)


def header_without_prose(table: Table) -> Header | None:
    """Returns the header of a table whose rows start with a name, and hold no running text."""
    if not (header := _header(table, None)) or len(header.headings) < 2:
        return None
    rows = [list(row.values()) for _, row in itertools.islice(table.rows(header), _SAMPLE)]
    is_prose = (any(_SENTENCE.search(x) or len(x) > _LONGEST_CELL for x in row) for row in rows)
    named = sum(row[0][:1].isupper() and len(row[0]) < _PROSE_CHARACTERS for row in rows)
    return header if 2 * sum(is_prose) < len(rows) < 2 * named else None


def _text(value: object) -> str | None:
    """Returns None if the value is not text. A list of strings is a list of paragraphs."""
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return "\n".join(value)
    return value if isinstance(value, str) else "" if value is None else None


def _texts_by_id(row: Row, wanted: str | None) -> dict[str, str]:
    """Returns an object's texts: all of its strings or, if it may be a record, those of prose."""
    texts = {name: x for name, x in row.items() if isinstance(x, str)}
    if not any(_USUAL.fullmatch(x) or x in (*_ABOUT_THE_TEXT, key(wanted or "")) for x in row):
        return texts
    if row.keys() & {"text", "spans", key(wanted or "text")}:
        return {}
    return {n: x for n, x in texts.items() if n not in _ABOUT_THE_TEXT and _SENTENCE.search(x)}


def _text_column(table: Table, sample: list[Row], wanted: str | None) -> str:
    if named := [name for name in (key(wanted or "text"), "text") if name in table.headings]:
        return named[0]
    sizes: Counter[str] = Counter()
    for name in (each for each in table.headings if each != "spans"):
        values = [value for row in sample if isinstance(value := row.get(name), str)]
        size = sum(len(value) for value in values if not _NOT_WORDS.fullmatch(value))
        if size >= _PROSE_CHARACTERS * max(sum(map(bool, values)), 1) or _USUAL.fullmatch(name):
            sizes[name] = sum(len(_text(row.get(name)) or "") for row in sample)
    if not sizes:
        reason = f"no column of text among {listed(list(table.headings.values()), 8)}"
        raise NotReadError(reason, "name one with --text-column")
    best = max(sizes, key=sizes.__getitem__)
    rivals = [name for name in sizes if sizes[name] * _CLEAR_LEAD >= sizes[best]]
    if len(rivals) > 1:
        names = listed([table.headings[name] for name in rivals])
        raise UserError(
            f"{table.path}: the text may be in any of {names}; choose one with --text-column"
        )
    return best


def _header(table: Table, wanted: str | None) -> Header | None:
    """Returns the line that names the text's column, or else the widest line of headings."""

    def width(line: Header) -> int:
        filled = list(filter(None, line.headings))
        return len(filled) if len(filled) > 1 and all(map(_HEADING.fullmatch, filled)) else 0

    first = next(filter(width, table.candidates()), None)

    def merit(line: Header) -> int:
        keys = set(map(key, line.headings))
        is_named = bool(keys & {key(wanted or "text"), "text"})
        if first and line.line > first.line:
            # This is a row, unless what looked like headings is a title such as `Notes, March`.
            follows_gap = not any(map(str.isalnum, table.text(line)[line.line - 2]))
            if not (is_named and (follows_gap or width(line) > width(first))):
                return 0
        is_lone = line.line == len(line.headings) == 1 and line.headings[0].isidentifier()
        is_usual = any(map(_USUAL.fullmatch, keys))
        is_likely = is_lone or (len(keys) > 1 and not keys.isdisjoint(_ABOUT_THE_TEXT))
        return 1000 * is_named + 4 * width(line) + 2 * is_usual + is_likely

    header = table.header(merit)
    return None if header and table.rows_above(header) and merit(header) < 1000 else header
