"""Runs joins and counts over a whole corpus in DuckDB, which uses all cores and spills to disk."""

import contextlib
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import pyarrow as pa

from data_prep.common import arrays
from data_prep.corpus.runtime import chunks

SHARE_OF_MEMORY = 1 / 3


class Database:
    def __init__(self, connection: Any):
        self._connection = connection

    def run(self, sql: str) -> Any:
        return self._connection.execute(sql)

    def arrays(self, sql: str) -> dict[str, np.ndarray]:
        return self.run(sql).fetchnumpy()

    def table(self, sql: str) -> pa.Table:
        return self._connection.sql(sql).to_arrow_table()

    def add(self, name: str, **columns: Any) -> None:
        self._connection.register(name, pa.table(columns))

    def add_files(self, name: str, files: Sequence[Path], sizes: Sequence[int] = ()) -> None:
        """Makes one view of Parquet files. With their row counts, it adds a row `number`."""
        # DuckDB reads file names as glob patterns, so they are escaped.
        names = (str(file).replace("[", "[[]").replace("*", "[*]") for file in files)
        quoted = ("'" + name.replace("?", "[?]").replace("'", "''") + "'" for name in names)
        source = f"read_parquet([{', '.join(quoted)}], hive_partitioning = false)"
        if not sizes:
            self.run(f"CREATE VIEW {name} AS FROM {source}")
            return
        self.add(f"{name}_files", file=np.arange(len(sizes)), before=arrays.bounds(sizes)[:-1])
        self.run(f"""
            CREATE VIEW {name} AS SELECT rows.*, before + file_row_number AS number
            FROM (SELECT *, file_index, file_row_number FROM {source}) rows
            JOIN {name}_files ON file = file_index""")

    def save(self, sql: str, path: Path) -> None:
        with chunks.writing(path) as name:
            self._connection.sql(sql).write_parquet(str(name))


@contextlib.contextmanager
def connect(folder: Path, threads: int) -> Iterator[Database]:
    import duckdb

    settings = {
        "threads": threads,
        "memory_limit": f"{int(psutil.virtual_memory().total * SHARE_OF_MEMORY)}B",
        "temp_directory": str(folder / "spill"),
        "preserve_insertion_order": False,
        "autoinstall_known_extensions": False,
    }
    try:
        with duckdb.connect(config=settings) as connection:  # type: ignore[arg-type]
            # In a notebook without ipywidgets there is no bar, and turning it off raises.
            with contextlib.suppress(duckdb.InvalidInputException):
                connection.execute("SET enable_progress_bar = false")
            yield Database(connection)
    except duckdb.InterruptException as error:
        raise KeyboardInterrupt from error
    except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
        cause = str(error).partition("\n")[0]
        raise OSError(f"{cause}; free disk space or memory, and run the command again") from error
    except RuntimeError as error:
        if isinstance(error.__cause__, KeyboardInterrupt):
            raise error.__cause__ from None
        raise
    finally:
        shutil.rmtree(folder / "spill", ignore_errors=True)
