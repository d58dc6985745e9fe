"""Reads the files of `--wikidata`: the JSON dump, a stored extract of it, or a list of names."""

import contextlib
import itertools
import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from data_prep.common import cache, compressed, lines, paths, progress
from data_prep.common.compressed import CutShortError
from data_prep.common.errors import UserError
from data_prep.corpus.runtime import chunks
from data_prep.corpus.runtime.workspace import WorkItem, Workspace, digest
from data_prep.documents import names
from data_prep.wikipedia import items
from data_prep.wikipedia.items import Item
from data_prep.wikipedia.wikitext.links import Site

_EXTRACT = ".parquet"
_ROWS_AT_ONCE = 100_000
_WORDS = pa.list_(pa.string())
_SCHEMA = pa.schema(zip(Item._fields, [pa.string(), pa.bool_(), *[_WORDS] * 3], strict=True))
# An entity in a dump has one of these keys. An entry in a list has `name` or `names` instead.
_DUMP = re.compile(
    rb'(?:\xef\xbb\xbf)?[\s\[]*\{[^\n]*?"(?:labels|lemmas|claims|sitelinks)"\s*:\s*[{\[]'
)


class Wikidata:
    def __init__(self, patterns: list[str], site: Site, allow_truncated: bool):
        """Checks the files as far as possible without reading them in full."""
        self.files = paths.expand(patterns, (*names.ENDINGS, *lines.COMPRESSIONS, _EXTRACT))
        self._site = site
        self._allow_truncated = allow_truncated
        self._dumps = set()
        for file in self.files:
            if lines.kind(file) == _EXTRACT:
                self._check_extract(file)
            elif not allow_truncated and not compressed.ends_whole(file):
                raise CutShortError(file)
            elif _DUMP.match(compressed.head(file)):
                self._dumps.add(file)
            # Any text could be a list of names, so the extension is used to reject other dumps.
            elif lines.kind(file) not in names.ENDINGS or next(names.entries(file), None) is None:
                raise UserError(
                    f"{file} is neither Wikidata's JSON dump nor a list of names; "
                    "give latest-all.json.gz or .bz2 to --wikidata"
                )

    def read(self, workspace: Workspace, skipped: Counter[str]) -> list[tuple[Path, int]]:
        """Returns Parquet files of `Item`s, each with its number of rows."""
        extracts = []
        for order, file in enumerate(self.files):
            if file in self._dumps:
                file = self._extract(file, workspace, skipped)
            elif lines.kind(file) != _EXTRACT:
                target = workspace.folder("names", order, file) / f"items{_EXTRACT}"
                self._write(target, _tables(map(self._listed, names.entries(file))))
                file = target
            extracts.append((file, pq.read_metadata(file).num_rows))
        if self.files and not any(size for _, size in extracts):
            warning = f"{self.files[0]} has no item with a page on {self._site.name}"
            progress.note(f"warning: {warning}")
        return extracts

    def _extract(self, dump: Path, workspace: Workspace, skipped: Counter[str]) -> Path:
        """Returns the dump's extract, and reads the dump only if no earlier build stored one."""
        site = self._site
        key = digest(dump, compressed.head(dump)[:4096], site.name, site.language)
        target = cache.folder() / f"wikidata-{re.sub(r'[^a-z_]', '', site.name)}-{key}{_EXTRACT}"
        if target.exists():
            self._check_extract(target)
            progress.note(f"{dump} was read before; using {target}")
            return target
        target.parent.mkdir(parents=True, exist_ok=True)
        folder = workspace.folder("wikidata", key)

        def jobs() -> Generator[WorkItem]:
            nonlocal target
            reader = items.read_chunks(dump, site, workspace.workers.count)
            try:
                with contextlib.closing(reader):
                    for number, chunk in enumerate(reader):
                        yield WorkItem(folder / str(number), chunk, chunk.position)
            except CutShortError:
                if not self._allow_truncated:
                    raise
                skipped["truncated_file"] += 1
                target = folder / target.name  # Not cached, as it is not the full dump.

        with contextlib.closing(jobs()) as todo:
            saved = list(workspace.run("reading Wikidata", _save, todo, dump.stat().st_size))
        self._write(target, map(chunks.load_table, saved))
        if target.parent != folder:
            progress.note(f"the extract of {dump} for {site.name} is stored in {target}")
        return target

    def _listed(self, entry: names.Entry) -> Item:
        known = [*entry.names, *entry.aliases]
        titles = self._site.titles([entry.entity, *known])
        return Item(entry.entity or known[0], False, titles, known, list(entry.types))

    def _write(self, target: Path, tables: Iterable[pa.Table]) -> None:
        schema = _SCHEMA.with_metadata({"site": self._site.name})
        held: list[pa.Table] = []
        with (
            chunks.writing(target) as path,
            pq.ParquetWriter(path, schema, compression="zstd") as file,
        ):
            rows = 0
            for table in tables:
                held.append(table)
                if (rows := rows + len(table)) >= _ROWS_AT_ONCE:
                    file.write_table(pa.concat_tables(held))
                    held, rows = [], 0
            if held:
                file.write_table(pa.concat_tables(held))

    def _check_extract(self, file: Path) -> None:
        try:
            site = (pq.read_schema(file).metadata or {}).get(b"site", b"").decode()
        except pa.ArrowInvalid:
            site = ""
        if site != self._site.name:
            fault = f"was made for {site}" if site else "is not a complete extract"
            advice = f"give the JSON dump, or an extract for {self._site.name}"
            raise UserError(f"{file} {fault}; {advice}")


def _save(stem: Path, chunk: items.ItemChunk) -> Path:
    path = stem.with_suffix(_EXTRACT)
    chunks.save_table(path, _columns(list(chunk.items())), _SCHEMA)
    return path


def _tables(listed: Iterator[Item]) -> Iterator[pa.Table]:
    while batch := list(itertools.islice(listed, _ROWS_AT_ONCE)):
        yield pa.table(_columns(batch), schema=_SCHEMA)


def _columns(batch: list[Item]) -> dict[str, list[object]]:
    return {field: [item[n] for item in batch] for n, field in enumerate(Item._fields)}
