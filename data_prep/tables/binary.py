"""Reads spreadsheets and Parquet files."""

import contextlib
import csv
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from data_prep.common import lines
from data_prep.common.errors import UserError

SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
MAX_SPREADSHEET_BYTES = 100_000_000


def sheets_as_csv(path: Path) -> dict[str, list[str]]:
    """Returns the lines of each visible sheet that is not empty."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    lines.check_size(path, MAX_SPREADSHEET_BYTES)
    found = {}
    with _reading(path, "a spreadsheet"), path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
        for sheet in book.sheets_metadata:
            if sheet.visible == SheetVisibleEnum.Visible:
                rows = book.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python(
                    skip_empty_area=False
                )
                csv.writer(text := io.StringIO(), lineterminator="\n").writerows(
                    map(_as_typed, row) for row in rows
                )
                found[sheet.name] = text.getvalue().split("\n")
    return {name: text for name, text in found.items() if any(line.strip(',"') for line in text)}


def _as_typed(cell: Any) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"  # the digits that a spreadsheet keeps
    return str(cell).lower() if isinstance(cell, bool) else str(cell)


def parquet(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def values(column: Any) -> list[Any]:
        try:
            return (column.cast("string") if pa.types.is_temporal(column.type) else column).tolist()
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
