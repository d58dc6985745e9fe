"""The interface that every kind of input implements."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from data_prep.corpus.runtime.workspace import Workspace
from data_prep.matching.spans import Marked

ENTITY_RECORDS = "entity_records.parquet"  # Columns: id, entity, types.


class Indexed(NamedTuple):
    """A source's articles, saved on disk in chunks."""

    folder: Path  # The index, which holds ENTITY_RECORDS. Its name is a hash of all the input.
    chunks: list[Any]
    mark: Callable[[Any], Marked]  # Finds a chunk's spans, in any process.
    settings: object  # The settings of `mark`. If they change, the chunks are tokenized again.
    skipped: Counter[str]
    report: Callable[[], dict[str, Any]] = dict  # More keys for report.json, once all is marked.


class Source(Protocol):
    files: list[Path]
    language: str

    def prepare(self, workspace: Workspace) -> Indexed: ...
