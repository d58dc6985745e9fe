"""What a build asks of a kind of input."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from data_prep.matching.spans import Marked
from data_prep.runtime.workspace import Workspace

MEANINGS = "meanings.parquet"  # Columns: id, entity, types.


class Indexed(NamedTuple):
    """All articles, on disk."""

    folder: Path  # The index, with MEANINGS, named after all the input.
    parts: list[Any]
    mark: Callable[[Any], Marked]  # Finds a part's spans, in any process.
    settings: object  # Of `mark`.
    skipped: Counter[str]


class Source(Protocol):
    files: list[Path]

    def prepare(self, workspace: Workspace) -> Indexed: ...
