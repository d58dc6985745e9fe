"""Reads a user's CSV or TSV table, and detects its header and delimiter."""

import csv
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from data_prep.common import lines
from data_prep.common.errors import UserError

ENDINGS = (".csv", ".tsv")
DELIMITERS = ",\t;|"
HEADER_WITHIN = 20  # Lines.
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')

Row = tuple[int, list[str]]  # The number of its first line, and its cells.


class Header(NamedTuple):
    line: int  # Counted from 1. It is 0 if the file has no header line.
    delimiter: str
    headings: list[str]


def headers(path: Path, text: list[str]) -> Iterator[Header]:
    """Yields every possible header among the first lines, since a title may come before it."""
    delimiters = DELIMITERS if lines.kind(path) != ".tsv" else "\t" + DELIMITERS.replace("\t", "")
    for number, line in enumerate(text[:HEADER_WITHIN], 1):
        for delimiter in delimiters:
            cells = next(_reader([line], delimiter, strict=False))
            yield Header(number, delimiter, [cell.strip() for cell in cells])


def find_header(path: Path, text: list[str], known: Callable[[Header], int]) -> Header | None:
    """Returns the header with the most `known` columns, or None if no column is known."""
    best = max(
        headers(path, text), key=lambda each: (known(each), len(each.headings)), default=None
    )
    return best if best and known(best) else None


def lines_above(text: list[str], header: Header) -> int:
    """Counts the lines with text above the header."""
    return sum(any(map(str.isalnum, line)) for line in text[: header.line - 1])


def rows(
    path: Path,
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
            raise mistake(path, number, header, "more cells than the header has")
        if not header.line or [cell.strip("\ufeff ") for cell in cells] != header.headings:
            yield number, cells


def rows_above(text: list[str], header: Header) -> int:
    """Counts the lines above the header that look more like rows than like a title."""
    above = _reader(text[: max(header.line - 1, 0)], header.delimiter, strict=False)
    least = min(2, sum(map(bool, header.headings)))
    return sum(sum(bool(cell.strip()) for cell in cells) >= max(least, 1) for cells in above)


def mistake(path: Path, number: int, header: Header, cause: str) -> UserError:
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


def _quoted_rows(path: Path, text: list[str], header: Header) -> Iterator[Row]:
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
        raise mistake(path, number, header, cause if is_open else str(error)) from error


def _tabbed_rows(path: Path, text: list[str], header: Header, mixed_quotes: bool) -> Iterator[Row]:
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
