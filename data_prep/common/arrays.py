"""Helpers for ragged arrays, which are stored as one flat array and the row boundaries."""

from collections.abc import Iterable

import numpy as np


def bounds(sizes: Iterable[int] | np.ndarray) -> np.ndarray:
    """Returns the row boundaries: row i is at `bounds[i]:bounds[i + 1]`."""
    if not isinstance(sizes, np.ndarray):
        sizes = np.fromiter(sizes, np.int64)
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def ranges(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Returns `arange(start, end)` for every pair, concatenated."""
    sizes = ends - starts
    totals = sizes.cumsum()
    indices = (ends - totals).repeat(sizes)
    indices += np.arange(len(indices), dtype=indices.dtype)
    return indices


def row_of(indices: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    return bounds.searchsorted(indices, "right") - 1
