"""Finds a user's files, and reads each as named fields, whether it is JSON or a table."""

import ast
import csv
import functools
import glob
import itertools
import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from data_prep.common import lines, paths, progress, tables
from data_prep.common.errors import UserError, listed
from data_prep.common.plain_text import printable

T = TypeVar("T")
Row = dict[str, Any]  # with keys in lower case, and `_` between their words
_NOT_TEXT = (".xlsx", ".xls", ".ods", ".numbers", ".parquet")


class UserFile:
    """A file of rows. `in_folder` says that it was found in a folder or by a glob, not named."""

    def __init__(self, path: Path, in_folder: bool = False) -> None:
        self.path, self.in_folder, self.kind = path, in_folder, lines.kind(path)

    @property
    def stem(self) -> str:
        name = Path(paths.shown(self.path.name))
        return (name.with_suffix("") if name.suffix.lower() in lines.COMPRESSIONS else name).stem

    def text(self) -> Iterator[str]:
        """Yields the lines."""
        if self.kind in _NOT_TEXT:
            raise UserError(f"{self.path} is not a text file. Save it as CSV.")
        return (line for _, line in lines.numbered(self.path))

    def _top(self) -> list[str]:
        return list(itertools.islice(self.text(), tables.HEADER_WITHIN))

    @functools.cached_property
    def is_json(self) -> bool:
        if self.kind in (*tables.ENDINGS, *lines.JSON_LINES):
            return self.kind in lines.JSON_LINES
        return bool(re.match(r'\s*(\[\s*)?\{\s*"', "".join(self._top())))

    def records(self, shape: type[T], example: str) -> Iterator[tuple[str, T]]:
        """Yields `(place, object)` for JSON Lines or a JSON list. `1.10` stays as it is written."""
        if next(filter(str.strip, self.text()), "").lstrip().startswith("["):
            items = _decode(list[msgspec.Raw], lines.whole(self.path), str(self.path), example)
            found = ((f"item {number}", item) for number, item in enumerate(items, 1))
        else:
            found = ((f"line {n}", line) for n, line in enumerate(self.text(), 1) if line.strip())
        for where, content in found:
            place = f"{self.path}, {where}"
            yield place, _decode(shape, content, place, example)

    def header(self, columns: Collection[str]) -> tables.Header | None:
        """Returns the first line that names the most of `columns`."""
        top = self._top()

        def known(line: tables.Header) -> int:
            count = len(set(map(_key, line.headings)) & set(columns))
            if self.kind in tables.ENDINGS:
                return count
            # This may be plain text, so the line must clearly be a header.
            is_short = all(re.fullmatch(r"[\w#-]*( \w+)?", each) for each in line.headings)
            is_first = not "".join(top[: line.line - 1]).strip()
            return count if is_short and len(line.headings) > 1 and (is_first or count > 1) else 0

        return tables.find_header(self.path, top, known)

    def first_row(self, columns: Collection[str], example: str) -> Row:
        """Returns the first row, or an empty one if the file has no rows."""
        try:
            return next(self.rows(columns, example), ("", {}))[1]
        except UserError:
            if self.in_folder and self.kind == ".json":  # such as a model's config.json
                return {}
            raise

    def rows(self, columns: Collection[str], example: str) -> Iterator[tuple[str, Row]]:
        """Yields `(place, row)`. A table has no rows unless its header names one of `columns`."""
        if self.is_json:
            shape: Any = dict[str, Any] | str
            for place, record in self.records(shape, example):
                fields = {"text": record} if isinstance(record, str) else record
                yield place, {_key(name): value for name, value in fields.items()}
        elif header := self.header(columns):
            keys = list(map(_key, header.headings))
            if twice := [key for key in columns if keys.count(key) > 1]:
                raise UserError(f"{self.path} has two columns named {twice[0]}. Keep one of them.")
            text = list(self.text())
            if len(keys) == 1 and header.delimiter != "\t":  # so a comma needs no quotation marks
                header = header._replace(delimiter=min(",;|", key="".join(text).count))
            for number, cells in tables.rows(self.path, text, header):
                row = dict.fromkeys(keys, "") | dict(zip(keys, cells, strict=False))
                yield f"{self.path}, line {number}", row

    def only_column(self, heading: str, hint: str = "") -> list[str]:
        """Returns the lines of a table that has no header, if it has only one column."""
        text = list(self.text())
        for delimiter in tables.DELIMITERS:
            rows = [next(csv.reader([line], delimiter=delimiter), []) for line in text]
            is_wide = any(rows) and all(len(cells) > 1 for cells in rows if "".join(cells).strip())
            top = rows[: tables.HEADER_WITHIN]
            if is_wide or any(len(row) > 1 and all(map(str.isidentifier, row)) for row in top):
                if self.in_folder:
                    return []
                raise UserError(
                    f"{self.path} has several columns. Name the one to read `{heading}` in the "
                    f"first line.{hint}"
                )
        cells = [next(csv.reader([line]), []) for line in text]
        pairs = zip(text, cells, strict=True)
        return [own[0] if len(own) == 1 and line.endswith('"') else line for line, own in pairs]


def find(path: paths.PathLike, endings: Iterable[str]) -> tuple[list[UserFile], list[Path]]:
    """Returns the files to read, and the other files of the folders. Commas separate paths."""
    whole = os.path.expanduser(path)
    is_one = os.path.exists(whole) or glob.glob(whole, recursive=True)
    endings = [ending + packed for ending in endings for packed in ("", *lines.COMPRESSIONS)]
    files: dict[Path, UserFile] = {}
    others = []
    for part in [whole] if is_one else re.split(r"\s*,\s*", whole.strip(", ")):
        place = Path(part).expanduser()
        is_named = place.exists() and not place.is_dir()
        found, unread = paths.search([part], endings)
        for file in found:
            if is_named or file.resolve() not in files:
                files[file.resolve()] = UserFile(file, in_folder=not is_named)
        others += unread
    return list(files.values()), [each for each in others if each.resolve() not in files]


def warn_left_out(files: Collection[Path], reason: str) -> None:
    if names := [printable(paths.shown(file.name)) for file in files]:
        count = f"{len(names):,} file{'s' * (len(names) > 1)}"
        progress.note(f"warning: left out {count} {reason}: {listed(names)}")


def listed_in(cell: Any) -> Any:
    """Returns the list in a cell like `['a', 'b']`, as pandas saves one. Other cells stay."""
    if isinstance(cell, str) and re.fullmatch(r"""\s*\[(['"].*['"])?\]\s*""", cell, re.DOTALL):
        try:
            return ast.literal_eval(cell.strip())
        except (SyntaxError, ValueError):
            pass
    return cell


@functools.lru_cache(256)
def _key(heading: str) -> str:
    """Returns `object_label` for `Object label`, `object-label` and `objectLabel`."""
    return re.sub(r"[\s-]+|(?<=[a-z])(?=[A-Z][a-z])", "_", heading.strip()).lower()


@functools.cache
def _decoder(shape: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape, strict=False, float_hook=str)


def _decode(shape: Any, content: Any, place: str, example: str) -> Any:
    try:
        return _decoder(shape).decode(content)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UserError(f"{place}: {error}; write one object a line: {example}") from error
