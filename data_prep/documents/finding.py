"""Finds the documents among a user's files, and the kind of each."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from data_prep.common import lines, paths
from data_prep.documents.skipping import NotReadError
from data_prep.tables import spreadsheets

_KINDS = {
    **dict.fromkeys((".txt", ".text"), "text"),
    **dict.fromkeys((".md", ".markdown", ".mdx"), "Markdown"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "HTML"),
    **dict.fromkeys((".csv", ".tsv"), "CSV"),
    **dict.fromkeys((".jsonl", ".ndjson"), "JSON Lines"),
    ".json": "JSON",
    ".rst": "reStructuredText",
}
_KINDS |= {ending + packed: _KINDS[ending] for ending in _KINDS for packed in lines.COMPRESSIONS}
_KINDS |= {".pdf": "PDF", ".docx": "Word", ".parquet": "Parquet", ".pptx": "PowerPoint"}
_KINDS |= {".odt": "OpenDocument", ".epub": "EPUB"} | dict.fromkeys(
    spreadsheets.ENDINGS, "spreadsheet"
)
_OTHER_ENDING = "save it as .txt, .md, .html, .pdf, .docx, .csv, .json, .jsonl or .parquet"
_CURES = {
    **dict.fromkeys((".doc", ".rtf", ".pages"), "save it as .docx"),
    **dict.fromkeys((".ppt", ".odp", ".key"), "save it as .pptx"),
    ".numbers": "save it as .xlsx",
    ".xml": "use `data_prep wikipedia` for a dump, or else save it as .txt",
}
_RUN = re.compile(rb'\{\s*"format_version": \d+,\s*"job":')  # how a run's config.json starts


def select(
    patterns: Sequence[paths.PathLike], exclude: Iterable[Path]
) -> tuple[list[Path], list[Path], list[Path]]:
    """Returns the files to read, those with other endings, and folders that this package wrote."""
    found, others = paths.search(patterns, _KINDS)
    asked = {Path(pattern).expanduser().resolve() for pattern in patterns}
    around = {folder for place in asked for folder in place.parents}
    excluded = {path.expanduser().resolve() for path in exclude}
    places = {file: file.resolve() for file in (*found, *others)}
    folders = {folder for place in places.values() for folder in place.parents} - around
    marks = (folder / name for folder in folders for name in ("corpus.json", "config.json"))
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
    if file.name == "corpus.json":
        return file.with_name("replacements.npz").exists()
    with file.open("rb") as content:
        return bool(_RUN.match(content.read(100)))


def kind_by_name(file: Path) -> str:
    return _KINDS.get(lines.kind(file), "text")


def kind_of(file: Path) -> str:
    is_other = lines.kind(file) and not file.name.lower().endswith(tuple(_KINDS))
    if is_other or file.name.startswith("~$"):
        raise other_ending(file)
    start = lines.start(file).lstrip() if kind_by_name(file) == "text" else ""
    if start.startswith('{"'):
        return "JSON Lines"
    return (
        "HTML" if start[:20].lower().startswith(("<!doctype html", "<html")) else kind_by_name(file)
    )


def other_ending(file: Path) -> NotReadError:
    if file.name.startswith("~$"):
        return NotReadError("a temporary file of Office", "close the document that it belongs to")
    if not file.exists():
        return NotReadError("a broken link", "restore the file that it points to")
    cure = _CURES.get(lines.kind(file), _OTHER_ENDING)
    return NotReadError("a kind of file that is not read", cure)
