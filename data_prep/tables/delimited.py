"""Cuts the lines of a CSV or TSV table into cells."""

import csv
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from data_prep.common import lines
from data_prep.common.errors import UserError

DELIMITERS = ",\t;|"
HEADER_WITHIN = 20  # Lines.
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')

Row = tuple[int, list[str]]  # The number of its first line, and its cells.


class Header(NamedTuple):
    line: int  # Counted from 1. It is 0 if the file has no header line.
    delimiter: str
    headings: list[str]
    sheet: str = ""


def headers(text: list[str], delimiters: str, sheet: str) -> Iterator[Header]:
    """Yields every possible header among the first lines, since a title may come before it."""
    for number, line in enumerate(text[:HEADER_WITHIN], 1):
        for delimiter in delimiters:
            cells = next(_reader([line], delimiter, strict=False))
            yield Header(number, delimiter, [cell.strip() for cell in cells], sheet)


def only_column(text: list[str]) -> list[str] | None:
    """Returns the cells of a table without a header, or None if it has several columns."""
    for delimiter in DELIMITERS:
        cut = [next(csv.reader([line], delimiter=delimiter), []) for line in text]
        is_wide = any(cut) and all(len(cells) > 1 for cells in cut if "".join(cells).strip())
        top = cut[:HEADER_WITHIN]
        if is_wide or any(len(row) > 1 and all(map(str.isidentifier, row)) for row in top):
            return None
    pairs = ((line, next(csv.reader([line]), [])) for line in text)
    return [own[0] if len(own) == 1 and line.endswith('"') else line for line, own in pairs]


def rows(
    path: str,
    text: list[str],
    header: Header,
    *,
    open_ended: bool = False,
    mixed_quotes: bool = False,
) -> Iterator[Row]:
    """Yields the rows below the header, except empty rows and repeated headers. Rows may be short.

    `open_ended` allows rows longer than the header. With `mixed_quotes`, the quotation marks around
    a tab-separated cell are removed even if other cells use quotation marks as text.
    """
    if header.delimiter == "\t":
        found = _tabbed_rows(path, text, header, mixed_quotes)
    else:
        found = _quoted_rows(path, text, header)
    for number, cells in found:
        if not open_ended and "".join(cells[len(header.headings) :]).strip():
            raise _mistake(path, number, header, "more cells than the header has")
        if not header.line or [cell.strip("\ufeff ") for cell in cells] != header.headings:
            yield number, cells


def rows_above(text: list[str], header: Header) -> int:
    """Counts the lines above the header that look more like rows than like a title."""
    above = _reader(text[: max(header.line - 1, 0)], header.delimiter, strict=False)
    least = min(2, sum(map(bool, header.headings)))
    return sum(sum(bool(cell.strip()) for cell in cells) >= max(least, 1) for cells in above)


def _mistake(path: str, number: int, header: Header, cause: str) -> UserError:
    cure = (
        "take the tabs out of its cells"
        if header.delimiter == "\t"
        else f"put quotation marks around a cell that holds {header.delimiter!r} or one of them, "
        "and double those inside"
    )
    return UserError(f"{path}, line {number}: {cause}; {cure}")


def _reader(text: list[str], delimiter: str, strict: bool) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), lines.MAX_LINE_CHARACTERS))
    ended = (line + "\n" for line in text) if strict else text
    return csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _quoted_rows(path: str, text: list[str], header: Header) -> Iterator[Row]:
    top = _reader([f"{x}\n" for x in text[header.line - 1 : header.line]], header.delimiter, False)
    if "".join(next(top, [])).endswith("\n"):
        cure = "write each heading on one line, and close its quotation marks"
        raise UserError(f"{path}, line {header.line}: a heading runs over several lines; {cure}")
    reader = _reader(text[header.line :], header.delimiter, strict=True)
    number = header.line + 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield number, cells
            number = header.line + reader.line_num + 1
    except csv.Error as error:
        is_open = "end of data" in str(error) or "field limit" in str(error)
        cause = "a quotation mark is never closed, and runs over several lines"
        raise _mistake(path, number, header, cause if is_open else str(error)) from error


def _tabbed_rows(path: str, text: list[str], header: Header, mixed_quotes: bool) -> Iterator[Row]:
    """Reads TSV rows. Quotation marks are text, unless the file uses them as spreadsheets do."""

    def split() -> Iterator[Row]:
        below = enumerate(text[header.line :], header.line + 1)
        return ((number, line.split("\t")) for number, line in below if line.strip())

    def fits(found: Iterator[Row]) -> bool:
        width = len(header.headings)
        try:
            return all(len(row) >= width and not "".join(row[width:]).strip() for _, row in found)
        except UserError:
            return False

    if not fits(split()) and fits(_quoted_rows(path, text, header)):
        return _quoted_rows(path, text, header)
    marked = (cell for _, cells in split() for cell in cells if '"' in cell)
    if mixed_quotes or all(map(_QUOTED.fullmatch, marked)):
        unquoted = ((number, list(map(_unquoted, cells))) for number, cells in split())
        return (row for row in unquoted if "".join(row[1]).strip())
    return split()


def _unquoted(cell: str) -> str:
    quoted = _QUOTED.fullmatch(cell.strip(" "))
    return quoted[1].replace('""', '"') if quoted else cell
