"""A user's documents as the source of a corpus."""

import functools
import itertools
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from data_prep.common import arrays, paths
from data_prep.corpus.runtime import chunks, database
from data_prep.corpus.runtime.workspace import WorkItem, Workspace
from data_prep.corpus.source import ENTITY_RECORDS, Indexed
from data_prep.corpus.stages.cuts import SENTENCE_END
from data_prep.documents import names
from data_prep.documents.collection import Collection
from data_prep.documents.document import SOURCES, Document
from data_prep.documents.marking import Marker
from data_prep.matching.rolling_hash import HashedTexts
from data_prep.matching.spans import Marked
from data_prep.options import TextOptions

_RECORD = pa.schema({"entity": pa.string(), "types": pa.list_(pa.string())})
_STEPS = {"given": "given", "names": "name", "auto": "auto"}  # each with the source that it adds

_CUTS = SENTENCE_END, re.compile(r"\n"), re.compile(r"\s")


class _Article(NamedTuple):
    document: Document  # without its blocks
    whole: str | None  # the id that the parts of a very long document share
    block_starts: list[int]


_Group = list[_Article]


class TextSource:
    def __init__(
        self,
        patterns: Sequence[paths.PathLike],
        options: TextOptions,
        exclude: Iterable[paths.PathLike] = (),
    ):
        """`exclude` has files and folders that may lie among the documents, such as the corpus."""
        self._options, self.language = options, options.language
        self._lists = paths.expand(options.names, names.ENDINGS) if options.names else []
        self._unused: Counter[str] = Counter()  # rows of the lists, by reason
        self._names = names.read(self._lists, options.language, self._unused) if self._lists else {}
        self._collection = Collection(patterns, options, [*self._lists, *map(Path, exclude)])
        self.files = self._collection.files

    def prepare(self, workspace: Workspace) -> Indexed:
        options = self._options
        read = workspace.folder(
            "read",
            options.text_column,
            options.document,
            options.language,
            options.piece,
            *self.files,
        )
        total = sum(file.stat().st_size for file in self.files)
        jobs = (WorkItem(read / str(n), *group) for n, group in enumerate(self._groups()))
        saved = list(workspace.run("reading", _save, jobs, total, in_process=True))

        folder = workspace.folder(
            "index", read, options.ignore_case, options.auto_spans, *self._lists
        )
        texts = (each.document.text for file in saved for each in _load(file))
        marker = folder / "marker"
        workspace.once(
            "learning names",
            marker,
            lambda: chunks.save(marker, Marker(self._names, options, texts)),
        )
        jobs = (WorkItem(folder / file.name, file, n + 1) for n, file in enumerate(saved))
        sizes = list(
            workspace.run("finding spans", functools.partial(_find, marker), jobs, len(saved))
        )
        stems = [folder / file.name for file in saved]
        workspace.once(
            "indexing", folder / "index", lambda: _index(stems, sizes, workspace.workers.count)
        )

        def report() -> dict[str, Any]:
            occurring = (chunks.load(stem)[1] for stem in stems)
            return self._collection.report() | {
                "names": chunks.load(marker).report(occurring, self._unused)
            }

        steps = ["given", *["names"] * bool(self._names), *["auto"] * options.auto_spans]
        items = list(zip(saved, stems, arrays.bounds(sizes).tolist(), strict=False))
        return Indexed(
            folder, items, functools.partial(_mark, steps), None, self._collection.skipped, report
        )

    def _groups(self) -> Iterator[tuple[_Group, int]]:
        """Yields groups of consecutive documents, and roughly how many bytes have been read."""
        group: _Group = []
        held = bytes_read = 0
        for file in self.files:
            end = bytes_read + file.stat().st_size
            read = self._collection.read(file)
            for document, whole in _in_pieces(read, self._options.piece):
                if held >= chunks.CHUNK_BYTES // 2:
                    yield group, bytes_read
                    group, held = [], 0
                starts = itertools.accumulate(len(x.text) + 1 for x in document.blocks[:-1])
                group.append(_Article(Document(document.text, document.spans), whole, [*starts]))
                held += len(document.text)
                bytes_read = min(bytes_read + len(document.text), end)
            bytes_read = end
        self._collection.check()
        yield group, bytes_read


def _in_pieces(
    documents: Iterable[tuple[Document, str | None]], size: int
) -> Iterator[tuple[Document, str | None]]:
    """Cuts at the end of a sentence or a line, or else at a space. A size of 0 cuts nothing."""
    for document, whole in documents:
        text, start, starts = document.text, 0, [each.start for each in document.spans]
        while size and len(text) > 2 * size and start < len(text):
            ends = (x.search(text, start + size, start + 2 * size) for x in _CUTS)
            end = next((found.end() for found in ends if found), start + 2 * size)
            spans = document.spans[bisect_left(starts, start) : bisect_left(starts, end)]
            moved = [each.moved(-start) for each in spans if each.end <= end]
            yield Document(text[start:end].rstrip(), moved), None
            start = end
        if not start:
            yield document, whole


def _save(stem: Path, group: _Group) -> Path:
    with chunks.writing(stem) as file:
        file.write_bytes(msgspec.msgpack.encode(group))
    return stem


def _load(file: Path) -> _Group:
    return msgspec.msgpack.decode(file.read_bytes(), type=_Group)


def _find(marker: Path, stem: Path, file: Path) -> int:
    """Saves a chunk's spans and its entity records. Returns the number of records."""
    spans, records, keys = chunks.load_shared(marker).find([x.document for x in _load(file)])
    chunks.save(stem, (spans, keys))
    columns = {name: [getattr(each, name) for each in records] for name in _RECORD.names}
    chunks.save_table(stem.with_suffix(".records"), columns, _RECORD)
    return len(records)


def _index(stems: list[Path], sizes: list[int], threads: int) -> None:
    """Numbers the distinct entity records, and saves the number of each chunk's own."""
    folder = stems[0].parent
    with database.connect(folder, threads) as db:
        db.add_files("found", [stem.with_suffix(".records") for stem in stems], sizes)
        db.run("""
            CREATE TABLE records AS SELECT (row_number() OVER () - 1)::INT AS id, *
            FROM (SELECT DISTINCT entity, types FROM found)""")
        db.save("FROM records", folder / ENTITY_RECORDS)
        ids = db.arrays("SELECT id FROM found JOIN records USING (entity, types) ORDER BY number")
    chunks.save_arrays(folder, ids=ids["id"])


def _mark(steps: list[str], chunk: tuple[Path, Path, int]) -> Marked:
    file, stem, records_before = chunk
    group, (spans, _) = _load(file), chunks.load(stem)
    spans = spans._replace(
        record_ids=chunks.mapped(stem.parent, "ids")[records_before + spans.record_ids]
    )
    sources = [SOURCES.index(_STEPS[step]) for step in steps]
    by_step = {
        step: spans.take(np.isin(spans.sources, sources[: n + 1])) for n, step in enumerate(steps)
    }
    texts = HashedTexts([each.document.text for each in group])
    identities = [each.whole or each.document.text for each in group]
    return Marked(texts, identities, by_step, [each.block_starts for each in group])
