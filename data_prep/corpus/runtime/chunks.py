"""Saves and loads the chunks that stay on disk between stages. Every write is atomic."""

import contextlib
import contextvars
import functools
import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from data_prep.common.files import atomic_file

CHUNK_BYTES = 2_000_000  # The amount of input in one chunk.

Columns = dict[str, Any] | list[Any]  # By name, or in the order of the schema.

_written: contextvars.ContextVar[dict[Path, int]] = contextvars.ContextVar("written")


@contextlib.contextmanager
def recording() -> Iterator[dict[Path, int]]:
    """Yields a dict that collects the size of each file written inside the `with` block."""
    token = _written.set({})
    try:
        yield _written.get()
    finally:
        _written.reset(token)


@contextlib.contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Like `atomic_file`, and also records the finished file's size."""
    with atomic_file(path) as partial:
        yield partial
    _written.get({})[path] = path.stat().st_size


def save(path: Path, value: object) -> None:
    with writing(path) as name:
        name.write_bytes(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))


def load(path: Path) -> Any:
    return pickle.loads(path.read_bytes())


def load_shared(path: Path) -> Any:
    """Loads what every job of a stage needs, once in each process."""
    return _load_version(path, path.stat().st_mtime_ns)


@functools.lru_cache(1)
def _load_version(path: Path, version: int) -> Any:
    return load(path)


def save_table(path: Path, columns: Columns, schema: pa.Schema | None = None) -> None:
    with writing(path) as name:
        table = pa.table(columns, schema=schema)
        pq.write_table(table, name, compression="lz4", use_dictionary=False, write_statistics=False)


def load_table(path: Path, *columns: str) -> pa.Table:
    with pq.ParquetFile(path) as file:
        return file.read(list(columns) or None, use_threads=False)


def save_arrays(folder: Path, **arrays: np.ndarray) -> None:
    for name, array in arrays.items():
        with writing(folder / f"{name}.npy") as path, path.open("wb") as file:
            np.save(file, array)


def mapped(folder: Path, name: str) -> np.ndarray:
    """Memory-maps a saved array, so that all processes share one copy."""
    return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))
