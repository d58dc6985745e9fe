"""Reads a user's files of any kind as articles, and records what was read and what was not."""

import hashlib
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from data_prep import corpus
from data_prep.articles import Article
from data_prep.common import lines, paths, tables
from data_prep.common.errors import UserError, listed
from data_prep.options import TextOptions
from data_prep.sources.text import markup, pdf, records
from data_prep.sources.text.skipping import NotReadError

# A longer paragraph of plain text, or a longer file that is kept whole, is read in several parts.
ARTICLE_CHARACTERS = 1_000_000

_KINDS = {
    **dict.fromkeys((".txt", ".text"), "text"),
    **dict.fromkeys((".md", ".markdown"), "Markdown"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "HTML"),
    **dict.fromkeys(tables.ENDINGS, "CSV"),
    **dict.fromkeys((".jsonl", ".ndjson"), "JSON Lines"),
    ".json": "JSON",
}
_KINDS |= {ending + packed: _KINDS[ending] for ending in _KINDS for packed in lines.COMPRESSIONS}
_KINDS |= {".pdf": "PDF", ".docx": "Word", ".parquet": "Parquet"}
_OTHER_ENDING = "save it as .txt, .md, .html, .pdf, .docx, .csv, .json, .jsonl or .parquet"
_RUN = re.compile(r'\{\s*"format_version": \d+,\s*"job":')  # How a run's config.json starts.
_CURES = {
    **dict.fromkeys((".doc", ".odt", ".rtf", ".pages"), "save it as .docx"),
    **dict.fromkeys((".xls", ".xlsx", ".ods", ".numbers"), "save it as .csv"),
    ".xml": "use `data_prep wikipedia` for a dump, or else save it as .txt",
}


def _plain(path: Path) -> Iterator[str]:
    held: list[str] = []
    size = 0
    for line in itertools.chain((line.strip() for _, line in lines.numbered(path)), [""]):
        if held and (not line or size > ARTICLE_CHARACTERS):
            yield "\n".join(held)
            held, size = [], 0
        if line:
            held.append(line)
            size += len(line)


_PARAGRAPHS: dict[str, Callable[[Path], Iterator[str]]] = {
    "text": _plain,
    "Markdown": markup.markdown,
    "HTML": markup.html,
    "Word": markup.word,
    "PDF": pdf.paragraphs,
}
_RECORDS: dict[str, Callable[..., records.Records]] = {
    "CSV": records.table,
    "JSON": records.json,
    "JSON Lines": records.json,
    "Parquet": records.parquet,
}


class Documents:
    """The files that some patterns match, except those in or under a path in `exclude`."""

    def __init__(
        self, patterns: Sequence[paths.PathLike], options: TextOptions, exclude: Iterable[Path] = ()
    ):
        self.files, others, outputs = _select(patterns, exclude)
        self.skipped: Counter[str] = Counter()  # Rows, by reason.
        self._options = options
        self._kinds: Counter[str] = Counter()
        self._columns: Counter[str] = Counter()
        self._skipped_files: list[dict[str, str]] = []
        for file in others:
            self._skip(file, _other_ending(file))
        for folder in outputs:
            self._skip(folder, NotReadError("a corpus or a run", "keep it outside the documents"))
        if not self.files and not self._skipped_files:
            raise UserError(f"{patterns[0]} holds no documents; check the path")
        if not self.files:
            self.check()
        limits = dict.fromkeys(("HTML", "Markdown"), markup.MAX_BYTES)
        limits |= {"PDF": pdf.MAX_BYTES, "CSV": lines.MAX_FILE_CHARACTERS}
        for file in self.files:  # Before the slow reading of the others.
            if limit := limits.get(_KINDS.get(lines.kind(file), "")):
                lines.check_size(file, limit)

    def read(self, file: Path) -> Iterator[tuple[Article, str | None]]:
        """Yields each article, with an id of its document if that has several articles."""
        has_text = False
        try:
            kind = _kind(file)
            for article, document in self._articles(file, kind):
                if article.text and not has_text:
                    has_text = True
                    self._kinds[kind] += 1
                yield article, document
            if not has_text:
                raise NotReadError("empty", "add text to it, or leave it out")
        except NotReadError as error:
            self._skip(file, error)

    def check(self) -> None:
        """After all files were read, raises if none had text or the column that was asked for."""
        if not self._kinds:
            first, *rest = self._skipped_files
            more = f". Nor do {listed([each['file'] for each in rest], 5)}" if rest else ""
            fault = f"gives no article with text: {first['reason']}"
            raise UserError(f"{first['file']} {fault}; {first['cure']}{more}")
        wanted = self._options.text_column
        if wanted and not any(records.same_heading(each, wanted) for each in self._columns):
            cure = "correct --text-column, or leave it out"
            if self._columns:
                cure += f" to read {listed(list(self._columns))}"
            raise UserError(f"{self.files[0]}: no file has a column `{wanted}`; {cure}")

    def report(self) -> dict[str, Any]:
        return {
            "files": dict(self._kinds.most_common()),
            "skipped_files": self._skipped_files,
            "text_columns": dict(self._columns.most_common()),
        }

    def _articles(self, file: Path, kind: str) -> Iterator[tuple[Article, str | None]]:
        if kind in _RECORDS:
            wanted = self._options.text_column
            rows = _RECORDS[kind](file, wanted, self.skipped)
            return ((each, None) for each in records.articles(file, rows, wanted, self._columns))
        if self._options.document == "file":
            return _joined(_PARAGRAPHS[kind](file))
        return ((Article(paragraph, []), None) for paragraph in _PARAGRAPHS[kind](file))

    def _skip(self, file: Path, error: NotReadError) -> None:
        entry = {"file": paths.shown(file), "reason": error.reason, "cure": error.cure}
        self._skipped_files.append(entry)


def _select(
    patterns: Sequence[paths.PathLike], exclude: Iterable[Path]
) -> tuple[list[Path], list[Path], list[Path]]:
    """Returns the files to read, those with other endings, and folders that this package wrote."""
    found, others = paths.search(patterns, _KINDS)
    asked = {Path(pattern).expanduser().resolve() for pattern in patterns}
    around = {folder for place in asked for folder in place.parents}
    excluded = {path.expanduser().resolve() for path in exclude}
    places = {file: file.resolve() for file in (*found, *others)}
    folders = {folder for place in places.values() for folder in place.parents} - around
    marks = (folder / name for folder in folders for name in (corpus.MANIFEST, "config.json"))
    outputs = {file.parent for file in marks if file.is_file() and _marks_an_output(file)}
    # An excluded folder may be the one that was asked for, or hold it.
    kept = around | (set(filter(Path.is_dir, asked)) - outputs)
    left_out = (excluded | outputs) - kept

    def wanted(files: list[Path]) -> list[Path]:
        return [
            file for file in files if left_out.isdisjoint((places[file], *places[file].parents))
        ]

    named = [file for file in found if places[file] in asked]
    outermost = sorted(
        each for each in outputs - kept - excluded if left_out.isdisjoint(each.parents)
    )
    return wanted(found) or named, wanted(others), outermost


def _marks_an_output(file: Path) -> bool:
    if file.name == corpus.MANIFEST:
        return file.with_name(corpus.TABLE).exists()
    return bool(_RUN.match(lines.start(file)))


def _kind(file: Path) -> str:
    if file.name.startswith("~$"):
        raise NotReadError("a temporary file of Office", "close the document that it belongs to")
    if lines.kind(file) and not file.name.lower().endswith(tuple(_KINDS)):
        raise _other_ending(file)
    kind = _KINDS.get(lines.kind(file), "text")
    start = lines.start(file).lstrip() if kind == "text" else ""
    if start.startswith('{"'):
        return "JSON Lines"
    return "HTML" if start[:20].lower().startswith(("<!doctype html", "<html")) else kind


def _other_ending(file: Path) -> NotReadError:
    if not file.exists():
        return NotReadError("a broken link", "restore the file that it points to")
    return NotReadError(
        "a kind of file that is not read", _CURES.get(lines.kind(file), _OTHER_ENDING)
    )


def _joined(paragraphs: Iterator[str]) -> Iterator[tuple[Article, str | None]]:
    """Joins a file's paragraphs. The parts of a very long file share an id, and so their split."""
    held: list[str] = []
    size, document, partly_read = 0, None, None
    try:
        for paragraph in paragraphs:
            if size > ARTICLE_CHARACTERS:
                text = "\n".join(held)
                document = document or hashlib.sha256(text.encode()).hexdigest()
                yield Article(text, []), document
                held, size = [], 0
            held.append(paragraph)
            size += len(paragraph)
    except NotReadError as error:
        partly_read = error
    if held:
        yield Article("\n".join(held), []), document
    if partly_read:
        raise partly_read
