"""Reads a user's own text, and marks the spans given with it and the names from a list."""

import functools
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from data_prep.articles import Article
from data_prep.common import arrays, lines, paths
from data_prep.common.errors import UserError
from data_prep.matching import candidate_filter, wrapped_lines
from data_prep.matching.rolling_hash import NO_KEY, HashedTexts, batched_name_keys
from data_prep.matching.spans import Marked, Spans, choose
from data_prep.runtime import chunks, database
from data_prep.runtime.workspace import WorkItem, Workspace
from data_prep.sources.protocol import ENTITY_RECORDS, Indexed
from data_prep.sources.text import names
from data_prep.sources.text.documents import PLAIN, read_articles

_RECORD = pa.schema({"entity": pa.string(), "types": pa.list_(pa.string())})
_SPANS = pa.schema([*_RECORD, ("start", pa.int64()), ("end", pa.int64())])


class _TextChunk(NamedTuple):
    stem: Path
    spans: slice  # This chunk's range among all given spans.


class TextSource:
    def __init__(self, patterns: list[str], name_list: str | None, language: str):
        endings = [kind + end for end in ("", *lines.COMPRESSIONS) for kind in (".txt", ".jsonl")]
        self.files = paths.expand(patterns, endings)
        self._language = language
        self._names: dict[str, names.EntityRecord] = {}
        self._lists: list[Path] = []
        if name_list is not None:
            self._names = names.read(name_list, language)
            self._lists = paths.expand(name_list, names.ENDINGS)
            # The list of names may be in the same folder as the texts.
            listed = Path(name_list).expanduser().resolve()
            self.files = [file for file in self.files if file.resolve() != listed] or self.files
        for file in self.files:
            if lines.kind(file) not in ("", *PLAIN, *lines.JSON_LINES):
                raise UserError(
                    f"{file}: `text` reads .txt and .jsonl; save it as one of those, "
                    "or use `data_prep wikipedia` for a dump"
                )
            if next(read_articles(file), None) is None:
                raise UserError(f"{file} is empty; add text to it, or leave it out")

    def prepare(self, workspace: Workspace) -> Indexed:
        folder = workspace.folder("read", *self.files)
        total = sum(file.stat().st_size for file in self.files)
        jobs = (WorkItem(folder / str(n), *group) for n, group in enumerate(self._groups()))
        sizes = list(workspace.run("reading", _save, jobs, total, in_process=True))
        stems = [folder / str(number) for number in range(len(sizes))]

        index = workspace.folder("index", folder, self._language, *self._lists)
        make = functools.partial(self._make_index, index, stems, sizes, workspace.workers.count)
        workspace.once("indexing", index / "index", make)
        bounds = arrays.bounds(sizes).tolist()
        saved = [_TextChunk(stem, slice(*bounds[n : n + 2])) for n, stem in enumerate(stems)]
        mark = functools.partial(_mark, index=index, has_names=bool(self._names))
        return Indexed(index, saved, mark, None, Counter())

    def _groups(self) -> Iterator[tuple[list[Article], int]]:
        """Yields groups of consecutive articles, and roughly how many bytes have been read."""
        group: list[Article] = []
        held = bytes_read = 0
        for file in self.files:
            end = bytes_read + file.stat().st_size
            for article in read_articles(file):
                if held >= chunks.CHUNK_BYTES // 2:
                    yield group, bytes_read
                    group, held = [], 0
                group.append(article)
                held += len(article.text)
                bytes_read = min(bytes_read + len(article.text), end)
            bytes_read = end
        yield group, bytes_read

    def _make_index(self, index: Path, stems: list[Path], sizes: list[int], threads: int) -> None:
        """Numbers the entity records, and saves the record id of each given span and name."""
        listed = pa.array([" ".join(name.split()) for name in self._names], pa.string())
        batches = list(batched_name_keys(listed, self._language))
        columns = {key: [getattr(r, key) for r in self._names.values()] for key in _RECORD.names}
        chunks.save_table(index / "names.parquet", columns, _RECORD)
        with database.connect(index, threads) as db:
            db.add_files("given", [stem.with_suffix(".spans") for stem in stems], sizes)
            db.add_files("names", [index / "names.parquet"], [len(listed)])
            db.run("""
                CREATE TABLE records AS SELECT (row_number() OVER () - 1)::INT AS id, *
                FROM (SELECT entity, types FROM given UNION SELECT entity, types FROM names)""")
            db.save("FROM records", index / ENTITY_RECORDS)
            given, named = (
                db.arrays(f"SELECT id FROM {n} JOIN records USING (entity, types) ORDER BY number")
                for n in ("given", "names")
            )
        keys, firsts = np.unique(np.concatenate([b.whole for b in batches]), return_index=True)
        chunks.save_arrays(
            index,
            given=given["id"],
            keys=keys[keys != NO_KEY],
            named=named["id"][firsts[keys != NO_KEY]],
            name_filter=candidate_filter.make(batches, len(listed)),
        )


def _save(stem: Path, articles: list[Article]) -> int:
    """Saves a chunk, and returns how many spans it has."""
    starts = arrays.bounds(len(article.text) for article in articles).tolist()
    spans = [(at, span) for at, each in zip(starts, articles, strict=False) for span in each.spans]
    columns = {
        "entity": [span.entity for _, span in spans],
        "types": [span.types for _, span in spans],
        "start": [at + span.start for at, span in spans],
        "end": [at + span.end for at, span in spans],
    }
    chunks.save_table(stem.with_suffix(".spans"), columns, _SPANS)
    chunks.save_table(stem.with_suffix(".texts"), {"text": [each.text for each in articles]})
    return len(spans)


def _mark(chunk: _TextChunk, index: Path, has_names: bool) -> Marked:
    texts = chunks.load_table(chunk.stem.with_suffix(".texts"))["text"].to_pylist()
    hashed = HashedTexts(texts)
    starts, ends = chunks.load_table(chunk.stem.with_suffix(".spans"), "start", "end").columns
    record_ids = chunks.mapped(index, "given")[chunk.spans]
    steps = {"given": Spans.of(starts.to_numpy(), ends.to_numpy(), record_ids, "given")}
    if has_names:
        found = wrapped_lines.candidates(hashed, chunks.mapped(index, "name_filter"))
        keys = chunks.mapped(index, "keys")
        at = keys.searchsorted(found.keys)
        known = np.flatnonzero(keys.searchsorted(found.keys, "right") > at)
        record_ids = chunks.mapped(index, "named")[at[known]]
        matches = Spans.of(found.starts[known], found.ends[known], record_ids, "name")
        steps["names"] = choose(steps["given"], matches)
    return Marked(hashed, texts, steps)
