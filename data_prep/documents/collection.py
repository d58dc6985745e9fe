"""Reads a user's files of any kind as Documents, and records what was read and what was not."""

import csv
import hashlib
import itertools
import pkgutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from data_prep.common import lines, paths
from data_prep.common.errors import UserError, explain, listed
from data_prep.documents import doubts, finding, records
from data_prep.documents.document import Block, Document, bounds_of
from data_prep.documents.formats import grids
from data_prep.documents.skipping import NotReadError
from data_prep.options import TextOptions
from data_prep.tables import Header, Table, key

DOCUMENT_CHARACTERS = 1_000_000  # a longer file is read in several parts
MAX_BYTES = dict.fromkeys(("HTML", "Markdown", "reStructuredText"), 50_000_000)
MAX_BYTES |= {"PDF": 200_000_000, "CSV": lines.MAX_FILE_CHARACTERS}

# Each takes a path, and returns a title and blocks. Any other kind is a table.
_READERS = {
    "text": "others:plain",
    "Markdown": "markdown:read",
    "HTML": "web_page:read",
    "Word": "word:read",
    "PDF": "pdf:read",
    "PowerPoint": "others:slides",
    "OpenDocument": "others:open_document",
    "EPUB": "others:epub",
    "reStructuredText": "restructured_text:read",
}
_EMPTY = "empty", "add text to it, or leave it out"
_FAULTS_SHOWN = 50
_NO_LEAD = "row", "code"


class Collection:
    """The files that some patterns match, except those in or under a path in `exclude`."""

    def __init__(
        self, patterns: Sequence[paths.PathLike], options: TextOptions, exclude: Iterable[Path] = ()
    ):
        self.files, others, outputs = finding.select(patterns, exclude)
        self.skipped: Counter[str] = Counter()  # rows, by reason
        self._options = options
        self._kinds: Counter[str] = Counter()
        self._columns: Counter[str] = Counter()
        self.doubted: dict[str, list[tuple[str, str]]] = {}  # by file: each reason and sentence
        self._skipped_files: list[dict[str, str]] = []
        self._faults: list[str] = []
        for file in others:
            self._skip(file, finding.other_ending(file))
        for folder in outputs:
            self._skip(folder, NotReadError("a corpus or a run", "keep it outside the documents"))
        if not self.files and not self._skipped_files:
            raise UserError(f"{patterns[0]} holds no documents; check the path")
        for file in self.files:  # before the slow reading of the others
            if file.stat().st_size > (limit := MAX_BYTES.get(finding.kind_by_name(file), 2**63)):
                self._faults.append(str(lines.too_large(file, limit, "bytes")))
        if self._faults or not self.files:
            self.check()

    def read(self, file: Path) -> Iterator[tuple[Document, str | None]]:
        """Yields each document, with an id that the parts of a very long one share."""
        has_text, kind = False, "text"
        try:
            kind = finding.kind_of(file)
            for document, whole in self._documents(file, kind) if file.stat().st_size else ():
                if document.text and not has_text:
                    has_text = True
                    self._kinds[kind] += 1
                yield document, whole
            if not has_text and paths.shown(file) in self.doubted:
                raise NotReadError("every sentence is in doubt", "save its text as .txt")
            if not has_text:
                raise NotReadError(*_EMPTY)
        except NotReadError as error:
            self._skip(file, error)
        except MemoryError:
            raise
        except Exception as error:  # With a damaged file, a format's library can raise any type.
            cure = "save or download it again, or leave it out"
            own = explain(error) if isinstance(error, UserError | PermissionError) else None
            self._faults.append(own or f"cannot read {file} as {kind} ({error}); {cure}")

    def check(self) -> None:
        """After all files were read, names every one that is damaged. Refuses if none had text."""
        if len(self._faults) > 1:
            shown, rest = self._faults[:_FAULTS_SHOWN], len(self._faults) - _FAULTS_SHOWN
            more = f" ... and {rest:,} more" * (rest > 0)
            raise UserError(
                f"{len(self._faults):,} files cannot be read: {' | '.join(shown)}{more}"
            )
        if self._faults:
            raise UserError(self._faults[0])
        if not self._kinds:
            first, *others = self._skipped_files
            more = f". Nor do {listed([each['file'] for each in others], 5)}" if others else ""
            fault = f"gives no article with text: {first['reason']}"
            raise UserError(f"{first['file']} {fault}; {first['cure']}{more}")
        wanted = self._options.text_column
        if wanted and key(wanted) not in map(key, self._columns):
            cure = "correct --text-column, or leave it out"
            if self._columns:
                cure += f" to read {listed(list(self._columns))}"
            raise UserError(f"{self.files[0]}: no file has a column `{wanted}`; {cure}")

    def report(self) -> dict[str, Any]:
        return {
            "files": dict(self._kinds.most_common()),
            "skipped_files": self._skipped_files,
            "left_out": {
                file: dict(Counter(x for x, _ in own)) for file, own in self.doubted.items()
            },
            "text_columns": dict(self._columns.most_common()),
        }

    def _documents(self, file: Path, kind: str) -> Iterator[tuple[Document, str | None]]:
        source = paths.shown(file)
        if kind in _READERS:
            title, blocks = pkgutil.resolve_name(f"data_prep.documents.formats.{_READERS[kind]}")(
                file
            )
            yield from self._grouped(self._sure(blocks, source), source, title)
        elif kind == "spreadsheet":
            for name, text in Table(file).sheets.items():
                yield from self._sheet(file, name, text)
        elif kind == "CSV" and (header := self._header_of_table(table := Table(file))):
            rows = ([" ".join(x.split()) for x in row.values()] for _, row in table.rows(header))
            blocks = self._sure(grids.rows([header.headings, *rows], 1), source)
            yield from self._grouped(blocks, source, "")
        elif not (table := Table(file)).is_empty():
            yield from self._records(table)

    def _header_of_table(self, table: Table) -> Header | None:
        """Returns None if the rows are records, each with a text."""
        triples = (each for each in table.candidates() if grids.is_of_triples(each.headings))
        if records.has_text_column(table, self._options.text_column):
            return None
        return next(triples, None) or records.header_without_prose(table)

    def _records(self, table: Table) -> Iterator[tuple[Document, None]]:
        for each in records.documents(
            table, self._options.text_column, self._columns, self.skipped
        ):
            if not each.spans and doubts.ANY.search(each.text):
                kept = self._sure(map(Block, each.text.split("\n\n")), each.source)
                each = replace(each, text="\n\n".join(block.text for block in kept))
            yield each, None

    def _sheet(
        self, file: Path, name: str, text: list[str]
    ) -> Iterator[tuple[Document, str | None]]:
        """A sheet with a column of text holds records. Any other is one document: a table."""
        table = Table(file)
        table.sheets = {name: text}
        if records.has_text_column(table, self._options.text_column):
            yield from self._records(table)
        else:
            grid = [
                [" ".join(x.split()) for x in row] for row in csv.reader(f"{x}\n" for x in text)
            ]
            blocks = self._sure(grids.of_sheet(grid), paths.shown(file))
            yield from self._grouped(blocks, paths.shown(file), name)

    def _sure(self, blocks: Iterable[Block], source: str) -> Iterator[Block]:
        """Applies the rule on doubts, and gives each item of a list its lead-in."""
        language, left_out = self._options.language, self.doubted.get(source, [])
        above: list[Block] = []  # the last block that is no item, and the last item of each level
        for block in blocks:
            block = doubts.without_doubts(block, language, left_out)
            if left_out:
                self.doubted[source] = left_out
            if block.kind == "item":
                above = [each for each in above if each.kind != "item" or each.level < block.level]
                if above and above[-1].kind != "item" and above[-1].text:
                    above[-1] = Block(
                        above[-1].text[bounds_of(above[-1], language)[-1][0] :], "field"
                    )
                block = replace(block, lead_in=above[-1].text if above else "")
            above = (
                [*above, block] if block.kind == "item" else [block] * (block.kind not in _NO_LEAD)
            )
            if block.text:
                yield block

    def _grouped(
        self, blocks: Iterator[Block], source: str, title: str
    ) -> Iterator[tuple[Document, str | None]]:
        """Makes a document of the file, or of each paragraph, list and table."""
        if self._options.document == "paragraph":
            for kind, group in itertools.groupby(blocks, lambda block: block.kind):
                for own in [group] if kind in ("item", "row", "field") else ([x] for x in group):
                    yield Document.of_blocks(own, source, title), None
            return
        held: list[Block] = []
        size, whole, partly_read = 0, None, None
        try:
            for block in blocks:
                if size > DOCUMENT_CHARACTERS:
                    part = Document.of_blocks(held, source, title)
                    whole = whole or hashlib.sha256(part.text.encode()).hexdigest()
                    yield part, whole
                    held, size = [], 0
                if block.kind == "heading" and not size and (block.level == 1 or not title):
                    title = block.text
                held.append(block)
                size += len(block.text)
        except NotReadError as error:
            partly_read = error
        if held:
            yield Document.of_blocks(held, source, title), whole
        if partly_read:
            raise partly_read

    def _skip(self, file: Path, error: NotReadError) -> None:
        entry = {"file": paths.shown(file), "reason": error.reason, "cure": error.cure}
        self._skipped_files.append(entry)
