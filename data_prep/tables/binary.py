"""Reads spreadsheets and Parquet files."""

import contextlib
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

from data_prep.common import lines
from data_prep.common.errors import UserError

SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
MAX_SPREADSHEET_BYTES = 100_000_000
_NO_TIME = re.compile(r"( 00:00:00)?\.0+$")


def sheets_as_csv(path: Path) -> dict[str, list[str]]:
    """Returns a line for each row of each visible sheet. Empty sheets and columns are left out."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    lines.check_size(path, MAX_SPREADSHEET_BYTES)
    found = {}
    with _reading(path, "a spreadsheet"), path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
        for sheet in book.sheets_metadata:
            if sheet.visible == SheetVisibleEnum.Visible:
                grid = book.get_sheet_by_name(sheet.name, load_merged_cells=False)
                columns = zip(*grid.to_python(skip_empty_area=False), strict=True)
                filled = (each for each in columns if any(str(cell).strip() for cell in each))
                rows = zip(*filled, strict=True)
                found[sheet.name] = [",".join(map(_as_typed, row)) for row in rows]
    return {name: text for name, text in found.items() if text}


def _as_typed(cell: Any) -> str:
    if isinstance(cell, float):
        return f"{Decimal(f'{cell:.15g}'):f}"  # the digits that a spreadsheet keeps
    text = str(cell).lower() if isinstance(cell, bool) else str(cell)
    return '"' + text.replace('"', '""') + '"'


def parquet(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def values(column: Any) -> list[Any]:
        """Dates and fractions become text as in a spreadsheet, and so do bytes that are text."""
        kind, types = column.type, pa.types
        if types.is_temporal(kind) or types.is_floating(kind):
            texts = column.cast("string").tolist()
            return [None if x in (None, "nan") else _NO_TIME.sub("", x) for x in texts]
        if types.is_decimal(kind) or types.is_binary(kind) or types.is_large_binary(kind):
            with contextlib.suppress(pa.ArrowInvalid):
                column = column.cast("large_string")
        try:
            return column.tolist()
        except OverflowError:  # a date such as `infinity`, inside a list or a struct
            return [None] * len(column)

    with _reading(path, "Parquet"), path.open("rb") as file:
        batches = pq.ParquetFile(file).iter_batches(1024) if path.stat().st_size else ()
        rows = (
            dict(zip(batch.column_names, cells, strict=True))
            for batch in batches
            for cells in zip(*map(values, batch.columns), strict=True)
        )
        yield from ((f"{path}, row {number}", row) for number, row in enumerate(rows, 1))


@contextlib.contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Libraries in Rust and C++ have error types of their own.
        cure = "save it again, or leave it out"
        raise UserError(f"cannot read {path} as {kind} ({error}); {cure}") from error
