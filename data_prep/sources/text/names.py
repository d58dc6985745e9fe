"""Reads a user's list of names: one name per line, a CSV or TSV table, or JSON Lines."""

import functools
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from data_prep.common import lines, paths, tables
from data_prep.common.errors import UserError
from data_prep.matching.stop_words import is_matchable

ENDINGS = (".txt", *tables.ENDINGS, *lines.JSON_LINES)
# The first of these headings that a table has marks its column of names.
_NAME_HEADINGS = (
    "names?|entity name",
    "pref(erred)? ?(name|label|term)",
    "(full|display|canonical|official|common) ?name",
    "term",
    "title",
    "text|pattern",
)
_COLUMNS = {
    "name": "|".join([*_NAME_HEADINGS, "label"]),
    "type": "types?|category|class|kind|entity type",
    "aliases": "alias(es)?|synonyms?|other names|aka",
    "entity": "entity|id|qid|entity id",
}
_REMARKS = re.compile("|description|definition|notes?|comments?|source|url|lang(uage)?|count")
# Beside a `title`, a column with one of these words more likely holds the names.
_PERSON = re.compile("name|person|people|employee|member|staff|contact")
_NUMBERS = re.compile(r"id$|\b(no|nr|number|code|isbn|doi|index|rank|year|date|start|end)\b")
_ID = re.compile(r"[A-Za-z]*[:_-]?[0-9][0-9.-]*|\w+://\S+|[0-9a-f-]{32,}")
_MARKS = r"[|;\n]"  # Between the aliases, or the types, in one cell.
_EXAMPLE = '{"entity": "Q90", "names": ["Paris"], "types": ["city"]}'
_RENAME_COLUMN = "give the column of names the heading `name`"

_Values = str | int | list[str | int] | None


class Entry(NamedTuple):
    entity: str  # If empty, the first name is used.
    names: tuple[str, ...]
    aliases: tuple[str, ...] = ()
    types: tuple[str, ...] = ()


class EntityRecord(NamedTuple):
    """The entity and types that a matched name is labelled with."""

    entity: str
    types: tuple[str, ...]


class _NameRecord(msgspec.Struct):
    entity: str | int | None = None
    id: str | int | None = None
    name: _Values = None
    names: _Values = None
    aliases: _Values = None
    type: _Values = None
    types: _Values = None
    label: Any = None


def read(
    patterns: paths.PathLike | list[Path], language: str = "en", skipped: Counter[str] | None = None
) -> dict[str, EntityRecord]:
    """Maps each name to its entity. The first entry wins, and the names come before the aliases.

    The rows that give no name are counted in `skipped`.
    """
    files = paths.expand(patterns, ENDINGS)
    names: dict[str, EntityRecord] = {}
    aliases: dict[str, EntityRecord] = {}
    for entry in (entry for file in files for entry in entries(file, skipped)):
        record = EntityRecord(entry.entity or entry.names[0], entry.types)
        for name in entry.names:
            names.setdefault(name, record)
        for alias in entry.aliases:
            aliases.setdefault(alias, record)
    records = names | aliases | names
    if not any(is_matchable(name, language) for name in records):
        raise UserError(f"{files[0]} holds no name that can be matched; write one name per line")
    return records


def entries(path: Path, skipped: Counter[str] | None = None) -> Iterator[Entry]:
    skipped = Counter() if skipped is None else skipped
    for entry in _entries(path, skipped):
        if entry.names:
            yield entry
        else:
            skipped["no_name"] += 1


def _entries(path: Path, skipped: Counter[str]) -> Iterator[Entry]:
    if lines.kind(path) in lines.JSON_LINES:
        return _json_entries(path)
    text = lines.all_lines(path)
    first = next((line.strip() for line in text if line.strip()), "")
    if first.startswith('{"'):
        return _json_entries(path)
    header = tables.find_header(path, text, functools.partial(_known, text))
    if lines.kind(path) in tables.ENDINGS or "\t" in first or (header and _known(text, header) > 1):
        skipped["above_the_header"] += tables.lines_above(text, header) if header else 0
        return _table_entries(path, text, header)
    return (Entry("", (line.strip(),)) for line in text if line.strip())


def _json_entries(path: Path) -> Iterator[Entry]:
    for place, fields in lines.objects(path, "name", _EXAMPLE):
        fields = {_key(key): value for key, value in fields.items()}
        if "name" not in fields and "names" not in fields:
            fields["name"] = fields.get("pattern", fields.get("term"))  # As spaCy's lists have it.
        if "type" not in fields and isinstance(fields.get("category"), str):
            fields["type"] = fields["category"]
        try:
            record = msgspec.convert(fields, _NameRecord)
        except msgspec.ValidationError as error:
            raise UserError(f"{place}: {error}; write {_EXAMPLE}") from error
        names = lines.strings(record.name, record.names)
        if record.name is None and record.names is None:
            raise UserError(f'{place}: no "name" or "names"; write {_EXAMPLE}')
        entity = "".join(lines.strings(record.entity, record.id)[:1])
        label = record.label if isinstance(record.label, str | int | list) else None
        types = _several(record.type, record.types) or _several(label)
        yield Entry(entity, names, _several(record.aliases), types)


def _several(*fields: _Values) -> tuple[str, ...]:
    """A string may hold several values, as a table's cell may. The items of a list stay whole."""
    return lines.strings(*(re.split(_MARKS, f) if isinstance(f, str) else f for f in fields))  # type: ignore[arg-type]


@functools.lru_cache(maxsize=256)
def _key(written: str) -> str:
    """Normalizes a JSON key, which may be spelled as freely as a table heading."""
    key = unicodedata.normalize("NFKC", written).strip().lower()
    return "aliases" if _column(_words(key)) == "aliases" else key


def _table_entries(path: Path, text: list[str], header: tables.Header | None) -> Iterator[Entry]:
    if header is None:
        top = text[: tables.HEADER_WITHIN]
        if any(map(_has_columns, top)) or _column(_words("".join(top[:1]))):
            advice = "add a first line such as name,type,aliases"
            raise UserError(f"{path} has no header with a column `name`; {advice}")
        header = tables.Header(0, "\t" if lines.kind(path) == ".tsv" else ",", ["name"])
    columns = _columns(path, list(map(_words, header.headings)))
    rows = list(_rows(path, text, header, columns))
    if "name" not in columns:
        _refuse_ids(path, lines.strings(*(cell for row in rows for cell in row["entity"])))
    lists = [cell for row in rows for cell in row["aliases"] + row["type"]]
    # Commas separate values only if no cell uses another separator: `Paris, Texas` is one name.
    marks = _MARKS if any(re.search(_MARKS, cell) for cell in lists) else r",(?!\d)"
    for row in rows:
        entity = lines.strings(*row["entity"])[:1]
        names = lines.strings(*row["name"]) if "name" in columns else entity
        aliases, types = (
            lines.strings(*(value for cell in row[column] for value in re.split(marks, cell)))
            for column in ("aliases", "type")
        )
        yield Entry("".join(entity), names, aliases, types)


def _columns(path: Path, headings: list[str]) -> list[str]:
    """Returns each column's role, or "" if unused. Without `name`, `entity` holds the names."""
    columns = list(map(_column, headings))
    name = next((h for form in _NAME_HEADINGS for h in headings if re.fullmatch(form, h)), None)
    label = "" if "type" in columns else "type"
    unknown = [h for h in headings if not _column(h) and not _REMARKS.fullmatch(h)]
    if name in ("title", "text"):
        before = headings[: headings.index(name)]
        rivals = [
            h for h in unknown if _PERSON.search(h) or (h in before and not _NUMBERS.search(h))
        ]
        if rivals:
            fault = f"the names may be under `{name}` or `{rivals[0]}`"
            raise UserError(f"{path}: {fault}; {_RENAME_COLUMN}")
    if name is None and "label" in headings and not (label and "entity" in headings):
        if label and unknown:
            fault = f"the names may be under `label` or `{unknown[0]}`"
            raise UserError(f"{path}: {fault}; {_RENAME_COLUMN}")
        name = "label"
    if name is None and "entity" not in headings:
        fault = f"none of the columns {', '.join(headings)} is known to hold names"
        raise UserError(f"{path}: {fault}; {_RENAME_COLUMN}")
    for index, heading in enumerate(headings):
        if columns[index] == "name" and heading != name:
            columns[index] = label if heading == "label" else ""
        elif name is None and heading == "entity" and columns.count("entity") > 1:
            columns[index] = "name"  # Another column holds the id.
    return columns


def _refuse_ids(path: Path, entities: tuple[str, ...]) -> None:
    ids = list(filter(_ID.fullmatch, entities))
    if 2 * len(ids) > len(entities):
        fault = f"the column `entity` seems to hold ids, such as {ids[0]}"
        raise UserError(f"{path}: {fault}; {_RENAME_COLUMN}")


def _rows(
    path: Path, text: list[str], header: tables.Header, columns: list[str]
) -> Iterator[dict[str, list[str]]]:
    """Yields each row's cells by column. Cells after a final `aliases` column are aliases too."""
    open_ended = columns[-1] == "aliases"
    for number, cells in tables.rows(path, text, header, open_ended=open_ended, mixed_quotes=True):
        row = defaultdict(list)
        for index, cell in enumerate(cells):
            row[columns[min(index, len(columns) - 1)]].append(cell)
        if any("\n" in cell.strip() for cell in row["name"]):
            raise tables.mistake(path, number, header, "a name runs over several lines from here")
        yield row


def _has_columns(line: str) -> bool:
    return bool(re.search(f"[{tables.DELIMITERS}]", re.sub(r'"[^"]*"', "", line)))


def _known(text: list[str], header: tables.Header) -> int:
    """Counts a line's known columns. Returns 0 if it is not the header of a list of names."""
    headings = list(map(_words, header.headings))
    columns = list(filter(None, map(_column, headings)))
    above = tables.lines_above(text, header)
    is_first = not above
    is_a_name = (
        len(list(filter(None, headings))) == 1 and above and not _is_below_title(text, header)
    )
    has_names = bool({"name", "entity"} & set(columns)) and not is_a_name
    return len(columns) if has_names or (len(columns) > 1 and is_first) else 0


def _is_below_title(text: list[str], header: tables.Header) -> bool:
    """Tells a lone heading `name` below a title from `Name` in the middle of a list of names."""
    is_filled = [any(map(str.isalnum, line)) for line in [*text[: header.line + 1], ""]]
    is_set_apart = not is_filled[header.line - 2] and is_filled[header.line]
    heading = "".join(header.headings)
    is_second = sum(is_filled[: header.line]) == 2
    return heading.lower() == "name" and (is_set_apart or (is_second and heading != "Name"))


def _words(heading: str) -> str:
    return re.sub(r"[\W\d_]+", " ", heading).strip().lower()


def _column(heading: str) -> str:
    return next((name for name, forms in _COLUMNS.items() if re.fullmatch(forms, heading)), "")
