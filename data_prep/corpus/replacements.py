"""The table of names from which K-Replace samples its replacements."""

from typing import NamedTuple

import numpy as np

from data_prep.common import arrays

MAX_BYTES = 256_000_000
UNTYPED = -1


class Table(NamedTuple):
    """N names in C classes, sorted by (class, entity). Every array is int32."""

    class_starts: np.ndarray  # [C + 1]; class c owns names class_starts[c]:class_starts[c + 1]
    entities: np.ndarray  # [N], ascending within a class
    mentions_before: np.ndarray  # [N + 1], running sum of mention counts, from 0
    piece_starts: np.ndarray  # [N + 1], into pieces
    pieces: np.ndarray  # [P] token ids


class Classes(NamedTuple):
    """The lookup arrays that give a span its replacement class."""

    forms: np.ndarray  # [C], ascending
    sole_entities: np.ndarray  # [C]; -1 if the class has several

    def of(self, forms: np.ndarray, entities: np.ndarray) -> np.ndarray:
        """Returns each span's class, or -1 if that class has no name of another entity."""
        if not len(self.forms):
            return np.full(len(forms), -1)
        at = np.minimum(self.forms.searchsorted(forms), len(self.forms) - 1)
        return np.where((self.forms[at] == forms) & (self.sole_entities[at] != entities), at, -1)


def form(
    types: np.ndarray, sizes: np.ndarray, spacings: np.ndarray, capitalized: np.ndarray
) -> np.ndarray:
    """Encodes as one integer the properties that a name and its replacement must share."""
    case = (capitalized > 0) & (types == UNTYPED)
    return ((types.astype(np.int64) + 1) << 20) + 8 * sizes + 2 * spacings + case


def make(
    forms: np.ndarray,
    entities: np.ndarray,
    counts: np.ndarray,
    sizes: np.ndarray,
    pieces: np.ndarray,
) -> tuple[Table, Classes]:
    """Builds the table from the names that fit MAX_BYTES. Pass the most mentioned first."""
    costs = 3 + sizes
    costs[np.unique(forms, return_index=True)[1]] += 1
    # Each array of offsets has one extra entry at its end.
    fitting = costs.cumsum().searchsorted(MAX_BYTES // 4 - 3, "right")
    kept = np.lexsort((entities[:fitting], forms[:fitting]))
    entities, counts, places = entities[kept], counts[kept], arrays.bounds(sizes)
    distinct, starts = np.unique(forms[kept], return_index=True)
    starts = np.append(starts, len(kept))
    counts = -(-counts // (1 + counts.sum() // 2**30))  # Their sum has to fit an int32.
    pieces = pieces[arrays.ranges(places[kept], places[kept + 1])]
    fields = starts, entities, arrays.bounds(counts), arrays.bounds(sizes[kept]), pieces
    first, last = entities[starts[:-1]], entities[starts[1:] - 1]
    table = Table(*(field.astype(np.int32) for field in fields))
    return table, Classes(distinct, np.where(first == last, first, -1))
