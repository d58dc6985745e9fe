"""Reads spreadsheets as they are shown: with formats and merged cells, and nothing hidden."""

import datetime
import io
import itertools
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from data_prep.common import lines
from data_prep.common.errors import UserError
from data_prep.tables import binary, number_formats

ENDINGS = (".xlsx", ".xlsm", ".xls", ".ods")
MAX_BYTES = 100_000_000  # of the file, and of its XML
MAX_CELLS = 20_000_000  # in the rectangle around a sheet's content

_SHIFTED = {
    "superscript": str.maketrans("0123456789-−+", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻⁺"),
    "subscript": str.maketrans("0123456789-−+", "₀₁₂₃₄₅₆₇₈₉₋₋₊"),
}


class _Sheet(NamedTuple):
    """Rows and columns count from 0."""

    name: str
    cells: dict[tuple[int, int], str | None]  # None: struck out
    merged: list[tuple[range, range]]
    hidden_rows: set[int]
    hidden_columns: set[int]


def as_csv(path: Path) -> dict[str, list[str]]:
    """Returns a line for each row of each visible sheet. A row that is left out is empty."""
    lines.check_size(path, MAX_BYTES)
    with binary.reading(path, "a spreadsheet"), warnings.catch_warnings(action="ignore"):
        read = _of_xls
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as package:
                parts = [x for x in package.infolist() if x.filename.endswith(".xml")]
            if sum(each.file_size for each in parts) > MAX_BYTES:
                raise lines.too_large(path, MAX_BYTES, "bytes of XML")
            read = _of_ods if any(x.filename == "content.xml" for x in parts) else _of_xlsx
        found = {each.name: _lines(each, path) for each in read(path)}
    return {name: text for name, text in found.items() if any(text)}


def _require_small(rows: int, columns: int, path: Path) -> None:
    if rows * columns > MAX_CELLS:
        raise UserError(
            f"{path}: a sheet reaches to row {rows:,} and column {columns:,}, which is over "
            f"{MAX_CELLS:,} cells; delete any stray cell, or save it as CSV"
        )


def _lines(sheet: _Sheet, path: Path) -> list[str]:
    cells = {at: text for at, text in sheet.cells.items() if text is None or text.strip()}
    if not cells:
        return []
    height, width = (1 + max(each) for each in zip(*cells, strict=True))
    _require_small(height, width, path)
    filled = Counter(row for row, _ in cells)
    for rows, columns in sheet.merged:
        if (first := (rows.start, columns.start)) in cells:
            is_title = filled[rows.start] == 1 and not columns.start
            own = rows[: height - rows.start], columns[: 1 if is_title else width - columns.start]
            cells |= dict.fromkeys(itertools.product(*own), cells[first])
    # A row that lacks a struck-out cell may say something else.
    struck = (at for at, text in cells.items() if text is None)
    left_out = sheet.hidden_rows | {row for row, x in struck if x not in sheet.hidden_columns}
    shown = sorted({column for row, column in cells if row not in left_out} - sheet.hidden_columns)
    used = {row for row, _ in cells} - left_out
    quoted = {at: '"' + (text or "").replace('"', '""') + '"' for at, text in cells.items()}
    return [
        ",".join(quoted.get((row, column), "") for column in shown) if row in used else ""
        for row in range(height)
    ]


def _joined(runs: list[tuple[str, str | None, bool]]) -> str:
    """Takes each run's text, whether it is raised or lowered, and whether it is struck out."""
    kept = ((text, shift) for text, shift, is_struck in runs if not is_struck)
    return "".join(text.translate(_SHIFTED.get(shift or "", {})) for text, shift in kept)


def _of_xlsx(path: Path) -> Iterator[_Sheet]:
    import openpyxl
    from openpyxl.utils import range_boundaries

    with zipfile.ZipFile(path) as package:
        for name in (each for each in package.namelist() if "worksheets/" in each):
            areas = re.findall(rb'mergeCell ref="(\w+:\w+)"', package.read(name))
            for *_, right, bottom in (range_boundaries(each.decode()) for each in areas):
                _require_small(20 * bottom, right, path)  # openpyxl makes an object of each
        books = (package.read(x) for x in package.namelist() if x.endswith("workbook.xml"))
        # A program that cannot calculate writes 0 for each formula, and asks for this.
        is_stale = any(re.search(rb'fullCalcOnLoad="(1|true)"', each) for each in books)

    def shown(cell: Any) -> str | None:
        if isinstance(cell.value, list):
            fonts = ((str(run), getattr(run, "font", cell.font)) for run in cell.value)
            return _joined([(text, x.vertAlign, x.strike) for text, x in fonts]) or None
        if cell.data_type in "fe":
            return ""
        return None if cell.font.strike else number_formats.shown(cell.value, cell.number_format)

    content = io.BytesIO(path.read_bytes())
    book = openpyxl.load_workbook(content, data_only=not is_stale, rich_text=True, keep_links=False)
    for sheet in (each for each in book.worksheets if each.sheet_state == "visible"):
        # The public iterators would make a cell for every empty place.
        cells = {
            (r - 1, c - 1): shown(x) for (r, c), x in sheet._cells.items() if x.value is not None
        }
        merged = [
            (range(x.min_row - 1, x.max_row), range(x.min_col - 1, x.max_col))
            for x in sheet.merged_cells.ranges
        ]
        rows = {number - 1 for number, each in sheet.row_dimensions.items() if each.hidden}
        groups = (range(x.min - 1, x.max) for x in sheet.column_dimensions.values() if x.hidden)
        yield _Sheet(sheet.title, cells, merged, rows, set(itertools.chain(*groups)))


def _of_xls(path: Path) -> Iterator[_Sheet]:
    import xlrd

    book = xlrd.open_workbook(path, formatting_info=True, logfile=io.StringIO(), ragged_rows=True)

    def shown(cell: Any, runs: list[tuple[int, int]]) -> str | None:
        style, value = book.xf_list[cell.xf_index], cell.value
        if runs:
            starts, fonts = zip((0, style.font_index), *runs, strict=True)
            texts = (value[a:b] for a, b in itertools.pairwise([*starts, None]))
            own = zip(texts, (book.font_list[each] for each in fonts), strict=True)
            shifts = None, *_SHIFTED
            return _joined([(text, shifts[x.escapement], x.struck_out) for text, x in own]) or None
        if cell.ctype == xlrd.XL_CELL_DATE:
            value = xlrd.xldate_as_datetime(value, book.datemode)
            value = value if cell.value >= 1 else value.time()
        elif cell.ctype in (xlrd.XL_CELL_BOOLEAN, xlrd.XL_CELL_ERROR):
            value = bool(value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else ""
        text = number_formats.shown(value, book.format_map[style.format_key].format_str or "")
        return None if text and book.font_list[style.font_index].struck_out else text

    for sheet in (each for each in book.sheets() if not each.visibility):
        cells = {
            (row, column): shown(cell, sheet.rich_text_runlist_map.get((row, column), []))
            for row in range(sheet.nrows)
            for column, cell in enumerate(sheet.row(row))
        }
        merged = [(range(*each[:2]), range(*each[2:])) for each in sheet.merged_cells]
        maps = sheet.rowinfo_map, sheet.colinfo_map
        yield _Sheet(sheet.name, cells, merged, *({n for n in x if x[n].hidden} for x in maps))


def _of_ods(path: Path) -> Iterator[_Sheet]:
    """The file has each cell's text as it is shown."""
    from lxml import etree

    with zipfile.ZipFile(path) as package:
        root = etree.fromstring(
            package.read("content.xml"), etree.XMLParser(resolve_entities=False)
        )
    etree.strip_elements(root, "{*}annotation", with_tail=False)

    def values(element: Any) -> dict[str, str]:
        return {name.rpartition("}")[2]: value for name, value in element.items()}

    styles = {
        values(each).get("name"): {k: v for part in each for k, v in values(part).items()}
        for each in root.iter("{*}style")
    }

    def runs(element: Any, look: dict[str, str]) -> Iterator[tuple[str, str | None, bool]]:
        look = look | styles.get(values(element).get("style-name"), {})
        place = look.get("text-position", "0")
        shift = None if place[0] == "0" else "subscript" if place[:3] in "sub-" else "superscript"
        style = shift, look.get("text-line-through-style", "none") != "none"
        is_space = etree.QName(element).localname in ("s", "tab", "line-break", "p")
        yield " " * is_space + (element.text or ""), *style
        for each in element:
            yield from (*runs(each, look), (each.tail or "", *style))

    def repeated(
        parent: Any, count: str, *tags: str
    ) -> Iterator[tuple[range, Any, dict[str, str]]]:
        at = 0
        for each in parent.iter(*(f"{{*}}{tag}" for tag in tags)):
            own = values(each)
            yield range(at, at := at + int(own.get(f"number-{count}-repeated", 1))), each, own

    for table in root.iter("{*}table"):
        if styles.get(values(table).get("style-name"), {}).get("display") == "false":
            continue
        sheet = _Sheet(values(table).get("name", ""), {}, [], set(), set())
        for columns, _, own in repeated(table, "columns", "table-column"):
            sheet.hidden_columns.update(
                columns if own.get("visibility", "visible") != "visible" else ()
            )
        for rows, row, about in repeated(table, "rows", "table-row"):
            for columns, cell, own in repeated(row, "columns", "table-cell", "covered-table-cell"):
                if "".join(cell.itertext()).strip() and "covered" not in cell.tag:
                    _require_small(rows.stop, columns.stop, path)
                    text = _joined(list(runs(cell, {}))).strip() or None
                    if text and own.get("value-type") == "date":
                        date = datetime.datetime.fromisoformat(own["date-value"])
                        text = number_formats.shown(date, "")
                    elif text and own.get("value-type") == "float" and re.search("[.,]\\d+$", text):
                        text = number_formats.shown(float(own["value"]), "")
                    sheet.cells.update(dict.fromkeys(itertools.product(rows, columns), text))
                    high, wide = (
                        int(own.get(f"number-{x}-spanned", 1)) for x in ("rows", "columns")
                    )
                    area = (
                        range(rows.start, rows.start + high),
                        range(columns.start, columns.start + wide),
                    )
                    sheet.merged.extend([area] * (high * wide > 1))
                    sheet.hidden_rows.update(
                        rows if about.get("visibility", "visible") != "visible" else ()
                    )
        yield sheet
