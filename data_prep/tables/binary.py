"""Reads Parquet files."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from data_prep.common.errors import UserError

_NO_TIME = re.compile(r"( 00:00:00)?\.0+$")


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

    with reading(path, "Parquet"), path.open("rb") as file:
        batches = pq.ParquetFile(file).iter_batches(1024) if path.stat().st_size else ()
        rows = (
            dict(zip(batch.column_names, cells, strict=True))
            for batch in batches
            for cells in zip(*map(values, batch.columns), strict=True)
        )
        yield from ((f"{path}, row {number}", row) for number, row in enumerate(rows, 1))


@contextlib.contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Exception as error:  # Libraries in Rust and C++ have error types of their own.
        cure = "save it again, or leave it out"
        raise UserError(f"cannot read {path} as {kind} ({error}); {cure}") from error
