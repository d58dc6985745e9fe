"""Reads a user's list of names: one name per line, or a table."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from data_prep import tables
from data_prep.common import lines, paths
from data_prep.common.errors import UserError
from data_prep.matching.stop_words import is_matchable
from data_prep.tables import Header, Table
from data_prep.tables.delimited import DELIMITERS, HEADER_WITHIN
from data_prep.tables.table import GRIDS

ENDINGS = (".txt", *tables.ENDINGS)
# The first of these headings that a table has marks its column of names.
_NAME_HEADINGS = (
    "names?|entity ?name",
    "pref(erred)? ?(name|label|term)",
    "(full|display|canonical|official|common) ?name",
    "term",
    "title",
    "text|pattern",
)
_COLUMNS = {
    "name": "|".join([*_NAME_HEADINGS, "label"]),
    "type": "types?|category|class|kind|entity ?type",
    "aliases": "alias(es)?|synonyms?|other ?names|aka",
    "entity": "entity|id|qid|entity ?id",
}
_REMARKS = re.compile("|description|definition|notes?|comments?|source|url|lang(uage)?|count")
# Beside a `title`, a column with one of these words more likely holds the names.
_PERSON = re.compile("name|person|people|employee|member|staff|contact")
_NUMBERS = re.compile(r"id$|\b(no|nr|number|code|isbn|doi|index|rank|year|date|start|end)\b")
_ID = re.compile(r"[A-Za-z]*[:_-]?[0-9][0-9.-]*|\w+://\S+|[0-9a-f-]{32,}")
_MARKS = r"[|;\n]"  # Between the aliases, or the types, in one cell.
_EXAMPLE = '{"entity": "Q90", "names": ["Paris"], "types": ["city"]}'
_RENAME_COLUMN = "give the column of names the heading `name`"


class Entry(NamedTuple):
    entity: str  # If empty, the first name is used.
    names: tuple[str, ...]
    aliases: tuple[str, ...] = ()
    types: tuple[str, ...] = ()


class EntityRecord(NamedTuple):
    """The entity and types that a matched name is labelled with."""

    entity: str
    types: tuple[str, ...]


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
    table = Table(path)
    if not table.is_grid:
        rows = table.rows(None, _EXAMPLE)
        return (_entry(_by_role(place, row, table), _MARKS) for place, row in rows)
    header = table.header(functools.partial(_known, table))
    first = next((line for line in table.text(header) if line.strip()), "")
    if table.kind in GRIDS or "\t" in first.strip() or (header and _known(table, header) > 1):
        skipped["above_the_header"] += table.lines_above(header)
        return _grid_entries(table, header or _no_header(table))
    return (Entry("", (line,)) for line in map(str.strip, table.text()) if line)


def _no_header(table: Table) -> Header:
    top = table.text()[:HEADER_WITHIN]
    unquoted = re.sub(r'"[^"\n]*"', "", "\n".join(top))
    if re.search(f"[{DELIMITERS}]", unquoted) or _column(_words("".join(top[:1]))):
        advice = "add a first line such as name,type,aliases"
        raise UserError(f"{table.path} has no header with a column `name`; {advice}")
    return Header(0, "\t" if table.kind == ".tsv" else ",", ["name"], next(iter(table.sheets)))


def _grid_entries(table: Table, header: Header) -> Iterator[Entry]:
    """Cells after a final `aliases` column are aliases too."""
    columns = _columns(str(table.path), tuple(map(_words, header.headings)))
    found = table.rows(header, open_ended=columns[-1] == "aliases", mixed_quotes=True)
    rows = [(place, _by_role(place, row, table)) for place, row in found]
    if "name" not in columns:
        _refuse_ids(str(table.path), lines.strings(*(row["entity"] for _, row in rows)))
    lists = [cell for _, row in rows for cell in row["aliases"] + row["type"]]
    lists = [cell for cell in lists if isinstance(cell, str)]
    # Commas separate values only if no cell uses another separator: `Paris, Texas` is one name.
    marks = _MARKS if any(re.search(_MARKS, cell) for cell in lists) else r",(?!\d)"
    for place, row in rows:
        if any("\n" in name for name in lines.strings(*row["name"])):
            cure = "write one name a row" if header.sheet else "close its quotation marks"
            raise UserError(f"{place}: a name runs over several lines from here; {cure}")
        yield _entry(row, marks)


def _by_role(place: str, row: tables.Row, table: Table) -> dict[str, list]:
    headings = tuple(_words(table.headings[key]) for key in row)
    try:
        roles = _columns("", headings)
    except UserError as error:
        raise UserError(f"{place}{error}") from None
    found = defaultdict(list)
    for role, value in zip(roles, row.values(), strict=True):
        values = value if isinstance(value, list) else [value]
        if role and any(isinstance(each, list | dict) for each in values):
            raise UserError(f"{place}: the {role} is not text; write {_EXAMPLE}")
        found[role].append(tables.listed_in(value) if table.is_grid else value)
    if not (table.is_grid or "name" in roles):
        _refuse_ids(place, lines.strings(*found["entity"]))
    return found


def _entry(row: dict[str, list], marks: str) -> Entry:
    """A string may hold several aliases or types. The items of a list stay whole."""
    entity = lines.strings(*row["entity"])[:1]
    aliases, types = (
        lines.strings(*(re.split(marks, x) if isinstance(x, str) else x for x in row[role]))
        for role in ("aliases", "type")
    )
    return Entry(
        "".join(entity), lines.strings(*row["name"]) if row["name"] else entity, aliases, types
    )


@functools.lru_cache(256)
def _columns(path: str, headings: tuple[str, ...]) -> list[str]:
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
        if columns[index] == "name" and heading not in (name, "names"):
            columns[index] = label if heading == "label" else ""
        elif name is None and heading == "entity" and columns.count("entity") > 1:
            columns[index] = "name"  # Another column holds the id.
    return columns


def _refuse_ids(path: str, entities: tuple[str, ...]) -> None:
    ids = list(filter(_ID.fullmatch, entities))
    if 2 * len(ids) > len(entities):
        fault = f"the column `entity` seems to hold ids, such as {ids[0]}"
        raise UserError(f"{path}: {fault}; {_RENAME_COLUMN}")


def _known(table: Table, header: Header) -> int:
    """Counts a line's known columns. Returns 0 if it is not the header of a list of names."""
    headings = list(map(_words, header.headings))
    columns = list(filter(None, map(_column, headings)))
    above = table.lines_above(header)
    is_first = not above
    is_a_name = (
        len(list(filter(None, headings))) == 1
        and above
        and not _is_below_title(table.text(header), header)
    )
    has_names = bool({"name", "entity"} & set(columns)) and not is_a_name
    return len(columns) if has_names or (len(columns) > 1 and is_first) else 0


def _is_below_title(text: list[str], header: Header) -> bool:
    """Tells a lone heading `name` below a title from `Name` in the middle of a list of names."""
    top = [*text[: header.line + 1], ""]
    is_filled = [any(map(str.isalnum, line)) and not re.match('"?# ', line) for line in top]
    is_set_apart = not is_filled[header.line - 2] and is_filled[header.line]
    heading = "".join(header.headings)
    is_second = sum(is_filled[: header.line]) == 2
    return heading.lower() == "name" and (is_set_apart or (is_second and heading != "Name"))


@functools.lru_cache(256)
def _words(heading: str) -> str:
    return re.sub(r"[\W\d_]+", " ", heading).strip().lower()


def _column(heading: str) -> str:
    return next((name for name, forms in _COLUMNS.items() if re.fullmatch(forms, heading)), "")
