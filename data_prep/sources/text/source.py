"""Reads a user's documents, and marks given spans, then listed names, then automatic spans."""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from data_prep.articles import Article, Span
from data_prep.common import arrays, paths
from data_prep.matching.auto_spans import AutoSpans
from data_prep.matching.rolling_hash import HashedTexts
from data_prep.matching.spans import Marked, Spans, choose
from data_prep.options import TextOptions
from data_prep.runtime import chunks, database
from data_prep.runtime.workspace import WorkItem, Workspace
from data_prep.sources.protocol import ENTITY_RECORDS, Indexed
from data_prep.sources.text import names
from data_prep.sources.text.documents import Documents
from data_prep.sources.text.name_index import NameIndex

MOST_NAMES_REPORTED = 10_000
AUTO_SAMPLE_CHARACTERS = 20_000_000  # Automatic spans learn their terms from the first texts.

_RECORD = pa.schema({"entity": pa.string(), "types": pa.list_(pa.string())})
_SPANS = pa.schema([*_RECORD, ("start", pa.int64()), ("end", pa.int64())])
_TEXTS = pa.schema({"text": pa.string(), "document": pa.string()})

_Group = list[tuple[Article, str | None]]  # As `Documents.read` yields them.


class _SpanFile(NamedTuple):
    """The spans of one chunk from one source."""

    path: Path
    size: int


class _TextChunk(NamedTuple):
    stem: Path
    spans: dict[str, tuple[Path, slice]]  # By source: its file, and its range among all spans.


class TextSource:
    def __init__(
        self,
        patterns: Sequence[paths.PathLike],
        options: TextOptions,
        exclude: Iterable[paths.PathLike] = (),
    ):
        """`exclude` has files and folders that may lie among the documents, such as the corpus."""
        self._options = options
        self.lists = paths.expand(options.names, names.ENDINGS) if options.names else []
        self._unused: Counter[str] = Counter()  # Rows of the lists, by reason.
        self._names = names.read(self.lists, options.language, self._unused) if self.lists else {}
        self._documents = Documents(patterns, options, [*self.lists, *map(Path, exclude)])
        self.files = self._documents.files

    def prepare(self, workspace: Workspace) -> Indexed:
        options = self._options
        folder = workspace.folder("read", options.text_column, options.document, *self.files)
        total = sum(file.stat().st_size for file in self.files)
        jobs = (WorkItem(folder / str(n), *group) for n, group in enumerate(self._groups()))
        given = list(workspace.run("reading", _save, jobs, total, in_process=True))
        spans = {"given": given}
        if options.auto_spans is not True:
            indexed = self._index(workspace, folder, spans)
            steps = (step for each in indexed.chunks for step in indexed.mark(each).steps.values())
            if not options.auto_spans or any(len(step.starts) for step in steps):
                return indexed
        spans["auto"] = _auto_spans(workspace, folder, len(given), options.language)
        return self._index(workspace, folder, spans)

    def _groups(self) -> Iterator[tuple[_Group, int]]:
        """Yields groups of consecutive articles, and roughly how many bytes have been read."""
        group: _Group = []
        held = bytes_read = 0
        for file in self.files:
            end = bytes_read + file.stat().st_size
            for each in self._documents.read(file):
                if held >= chunks.CHUNK_BYTES // 2:
                    yield group, bytes_read
                    group, held = [], 0
                group.append(each)
                held += len(each[0].text)
                bytes_read = min(bytes_read + len(each[0].text), end)
            bytes_read = end
        self._documents.check()
        yield group, bytes_read

    def _index(
        self, workspace: Workspace, read: Path, spans: dict[str, list[_SpanFile]]
    ) -> Indexed:
        language, ignore_case = self._options.language, self._options.ignore_case
        folder = workspace.folder("index", read, language, ignore_case, *spans, *self.lists)
        index = NameIndex(folder, language, ignore_case)
        make = functools.partial(self._make_index, index, spans, workspace.workers.count)
        workspace.once("indexing", folder / "index", make)
        saved = [_TextChunk(file.path.with_suffix(""), {}) for file in spans["given"]]
        for source, files in spans.items():
            bounds = arrays.bounds(file.size for file in files).tolist()
            for n, (chunk, file) in enumerate(zip(saved, files, strict=True)):
                chunk.spans[source] = file.path, slice(*bounds[n : n + 2])
        mark = functools.partial(_mark, index=index, has_names=bool(self._names))
        report = functools.partial(self._report, index, saved)
        return Indexed(folder, saved, mark, None, self._documents.skipped, report)

    def _make_index(
        self, index: NameIndex, spans: dict[str, list[_SpanFile]], threads: int
    ) -> None:
        """Numbers the entity records, and saves the record id of each span and name."""
        listed = _SpanFile(index.folder / "names.parquet", len(self._names))
        columns = {key: [getattr(r, key) for r in self._names.values()] for key in _RECORD.names}
        chunks.save_table(listed.path, columns, _RECORD)
        views = spans | {"names": [listed]}
        with database.connect(index.folder, threads) as db:
            for view, files in views.items():
                db.add_files(view, [file.path for file in files], [file.size for file in files])
            every = " UNION ".join(f"SELECT entity, types FROM {view}" for view in views)
            db.run(f"""
                CREATE TABLE records AS SELECT (row_number() OVER () - 1)::INT AS id, *
                FROM ({every})""")
            db.save("FROM records", index.folder / ENTITY_RECORDS)
            query = "SELECT id FROM {} JOIN records USING (entity, types) ORDER BY number"
            ids = {view: db.arrays(query.format(view))["id"] for view in views}
        index.save(list(self._names), ids.pop("names"))
        chunks.save_arrays(index.folder, **ids)

    def _report(self, index: NameIndex, saved: list[_TextChunk]) -> dict[str, Any]:
        occurring = (chunks.load(_found_file(index, chunk)) for chunk in saved if self._names)
        missing = index.never_found(list(self._names), occurring)
        counts = {"listed": len(self._names), "found": len(self._names) - len(missing)}
        rest = {"never_found": missing[:MOST_NAMES_REPORTED], "skipped": dict(+self._unused)}
        return self._documents.report() | {"names": counts | rest}


def _save(stem: Path, group: _Group) -> _SpanFile:
    articles = [article for article, _ in group]
    columns = [[article.text for article in articles], [document for _, document in group]]
    chunks.save_table(stem.with_suffix(".texts"), columns, _TEXTS)
    return _save_spans(stem, articles)


def _save_spans(stem: Path, articles: list[Article]) -> _SpanFile:
    starts = arrays.bounds(len(article.text) for article in articles).tolist()
    spans = [(at, span) for at, each in zip(starts, articles, strict=False) for span in each.spans]
    columns = {
        "entity": [span.entity for _, span in spans],
        "types": [span.types for _, span in spans],
        "start": [at + span.start for at, span in spans],
        "end": [at + span.end for at, span in spans],
    }
    chunks.save_table(stem.with_suffix(".spans"), columns, _SPANS)
    return _SpanFile(stem.with_suffix(".spans"), len(spans))


def _auto_spans(workspace: Workspace, read: Path, count: int, language: str) -> list[_SpanFile]:
    stems = [read / str(number) for number in range(count)]

    def sample() -> Iterator[str]:
        room = AUTO_SAMPLE_CHARACTERS
        for text in (text for stem in stems for text in _column(stem, "text")):
            yield text[:room]
            if (room := room - len(text)) <= 0:
                break

    folder = workspace.folder("auto", read, language)
    model = workspace.once(
        "learning terms", folder / "terms", lambda: AutoSpans.learn(sample(), language)
    )
    jobs = [WorkItem(folder / stem.name, stem, n + 1) for n, stem in enumerate(stems)]
    return list(workspace.run("finding spans", functools.partial(_find, model), jobs, count))


def _find(model: AutoSpans, stem: Path, texts: Path) -> _SpanFile:
    def spans(text: str) -> list[Span]:
        return [Span(s, e, " ".join(text[s:e].split()), (kind,)) for s, e, kind in model.find(text)]

    return _save_spans(stem, [Article(text, spans(text)) for text in _column(texts, "text")])


def _column(stem: Path, name: str) -> list[Any]:
    return chunks.load_table(stem.with_suffix(".texts"), name)[name].to_pylist()


def _found_file(index: NameIndex, chunk: _TextChunk) -> Path:
    return index.folder / f"{chunk.stem.name}.found"


def _mark(chunk: _TextChunk, index: NameIndex, has_names: bool) -> Marked:
    def saved(source: str) -> Spans:
        file, numbers = chunk.spans[source]
        starts, ends = map(np.asarray, chunks.load_table(file, "start", "end").columns)
        return Spans.of(starts, ends, chunks.mapped(index.folder, source)[numbers], source)

    texts, documents = _column(chunk.stem, "text"), _column(chunk.stem, "document")
    hashed = HashedTexts(texts)
    steps = {"given": (spans := saved("given"))}
    if has_names:
        matches, keys = index.find(hashed)
        chunks.save(_found_file(index, chunk), keys)
        steps["names"] = spans = choose(spans, matches)
    if "auto" in chunk.spans:
        steps["auto"] = choose(spans, saved("auto"))
    identities = [document or text for document, text in zip(documents, texts, strict=True)]
    return Marked(hashed, identities, steps)
