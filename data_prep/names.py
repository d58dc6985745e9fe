"""A user's list of names: a name a line, a CSV or TSV table, or JSON Lines."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from data_prep import lines, paths
from data_prep.errors import UserError
from data_prep.spans import Meaning, is_matchable

_TABLES = (".csv", ".tsv")
_DELIMITERS = ",\t;|"
_HEADER_WITHIN = 20  # Lines.
_COLUMNS = {
    "name": "name|names|label|term|title|entity name|preferred name",
    "type": "types?|category|class|kind|entity type",
    "aliases": "alias(es)?|synonyms?|other names|aka",
    "entity": "entity|id|qid|entity id",
}
_LISTS = ("type", "aliases")
_EXAMPLE = '{"entity": "Q90", "names": ["Paris"], "types": ["city"]}'

_Values = str | int | list[str | int] | None


class Entry(NamedTuple):
    entity: str  # Empty if the first name serves.
    names: tuple[str, ...]
    aliases: tuple[str, ...] = ()
    types: tuple[str, ...] = ()


class _Record(msgspec.Struct):
    entity: str | int | None = None
    id: str | int | None = None
    name: _Values = None
    names: _Values = None
    aliases: _Values = None
    type: _Values = None
    types: _Values = None


def read(pattern: str) -> dict[str, Meaning]:
    """What each name means. A shared name goes to its first entity, and a name beats an alias."""
    files = paths.expand(pattern, (".txt", *_TABLES, *lines.JSON_LINES))
    names: dict[str, Meaning] = {}
    aliases: dict[str, Meaning] = {}
    for entry in (entry for file in files for entry in _entries(file)):
        meaning = Meaning(entry.entity or entry.names[0], entry.types, "name")
        for name in entry.names:
            names.setdefault(name, meaning)
        for alias in entry.aliases:
            aliases.setdefault(alias, meaning)
    meanings = aliases | names
    if not any(map(is_matchable, meanings)):
        raise UserError(f"{pattern} holds no name that can be matched; write a name a line")
    return meanings


def _entries(path: Path) -> Iterator[Entry]:
    if lines.kind(path) in lines.JSON_LINES:
        return _json_entries(path)
    text = [line for _, line in lines.numbered(path)]
    first = next((line.strip() for line in text if line.strip()), "")
    if first.startswith('{"'):
        return _json_entries(path)
    if lines.kind(path) in _TABLES or "\t" in first or _find_header(text, min_columns=2):
        return _table_entries(path, text)
    return (Entry("", (line.strip(),)) for line in text if line.strip())


def _json_entries(path: Path) -> Iterator[Entry]:
    for place, record in lines.records(path, _Record, _EXAMPLE):
        names = lines.strings(record.name, record.names)
        if record.name is None and record.names is None:
            raise UserError(f'{place}: no "name" or "names"; write {_EXAMPLE}')
        if names:
            entity = "".join(lines.strings(record.entity, record.id)[:1])
            types = lines.strings(record.type, record.types)
            yield Entry(entity, names, lines.strings(record.aliases), types)


def _table_entries(path: Path, text: list[str]) -> Iterator[Entry]:
    header = _find_header(text, min_columns=2) or _find_header(text[:1], min_columns=1)
    if header is None:
        if any(len(row) > 1 for row in csv.reader(text[:_HEADER_WITHIN])) or any(
            mark in line for line in text[:_HEADER_WITHIN] for mark in _DELIMITERS[1:]
        ):
            raise UserError(
                f"{path} has several columns but no header that names them; "
                "add a first line such as name,type,aliases"
            )
        header = -1, ",", ["name"]
    line, delimiter, columns = header
    rows = csv.reader(text[line + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in rows:
            if any(cell.strip() for cell in row[len(columns) :]) and columns[-1] != "aliases":
                raise csv.Error("more cells than the header has")
            cells: dict[str, list[str | int]] = {column: [] for column in _COLUMNS}
            for column, cell in zip(columns + columns[-1:] * len(row), row, strict=False):
                if column:
                    cells[column] += re.split(r"[|;]", cell) if column in _LISTS else [cell]
            entity, name, aliases, types = (
                lines.strings(cells[column]) for column in ("entity", "name", "aliases", "type")
            )
            if "name" not in columns:
                name = entity
            if name:
                yield Entry("".join(entity[:1]), name, aliases, types)
    except csv.Error as error:
        raise UserError(
            f"{path}, line {line + 1 + rows.line_num}: {error}; "
            f"put quotation marks around a cell that holds {delimiter!r}, and double those inside"
        ) from error


def _find_header(text: list[str], min_columns: int) -> tuple[int, str, list[str]] | None:
    """The header's index, its delimiter and its columns, of which unknown ones are empty."""
    for index, line in enumerate(text[:_HEADER_WITHIN]):
        for delimiter in _DELIMITERS:
            columns = [_column(cell) for cell in line.split(delimiter)]
            if len(columns) >= min_columns and {"name", "entity"} & set(columns):
                return index, delimiter, columns
    return None


def _column(heading: str) -> str:
    heading = re.sub(r"[\W\d_]+", " ", heading).strip().lower()
    return next((name for name, forms in _COLUMNS.items() if re.fullmatch(forms, heading)), "")
