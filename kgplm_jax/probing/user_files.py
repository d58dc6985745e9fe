"""Finds a user's files, and reads each as named fields, whether it is JSON or a table."""

import ast
import functools
import glob
import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from data_prep.common import lines, paths, tables
from data_prep.common.errors import UserError, listed
from kgplm_jax.reporting.display import printable

T = TypeVar("T")
Row = dict[str, Any]  # with keys in lower case, and `_` between their words
_NOT_TEXT = (".xlsx", ".xls", ".ods", ".numbers", ".parquet")


class UserFile:
    """A file that is read only once, so that it may be a pipe."""

    def __init__(self, path: Path, in_folder: bool = False) -> None:
        self.path, self.in_folder, self.kind = path, in_folder, lines.kind(path)

    @property
    def stem(self) -> str:
        name = Path(valid_text(self.path.name))
        return (name.with_suffix("") if name.suffix.lower() in lines.COMPRESSIONS else name).stem

    @functools.cached_property
    def text(self) -> list[str]:
        if self.kind in _NOT_TEXT:
            raise UserError(f"{self.path} is not a text file. Save it as CSV.")
        return [line for _, line in lines.numbered(self.path)]

    @functools.cached_property
    def is_json(self) -> bool:
        if self.kind in (*tables.ENDINGS, *lines.JSON_LINES):
            return self.kind in lines.JSON_LINES
        return bool(re.match(r'\s*(\[\s*)?\{\s*"', "".join(self.text[: tables.HEADER_WITHIN])))

    def records(self, shape: type[T], example: str) -> Iterator[tuple[str, T]]:
        """Yields `(place, object)` for JSON Lines or a JSON list. `1.10` stays as it is written."""
        if next((line for line in self.text if line.strip()), "").lstrip().startswith("["):
            items = _decode(list[msgspec.Raw], "\n".join(self.text), str(self.path), example)
            found = [(f"item {number}", item) for number, item in enumerate(items, 1)]
        else:
            found = [(f"line {n}", line) for n, line in enumerate(self.text, 1) if line.strip()]
        for where, content in found:
            place = f"{self.path}, {where}"
            yield place, _decode(shape, content, place, example)

    def header(self, columns: Collection[str]) -> tables.Header | None:
        """Returns the first line that names the most of `columns`."""

        def known(line: tables.Header) -> int:
            count = len(set(map(_key, line.headings)) & set(columns))
            if self.kind in tables.ENDINGS:
                return count
            # This may be plain text, so the line must clearly be a header.
            is_short = all(re.fullmatch(r"[\w#-]*( \w+)?", each) for each in line.headings)
            is_first = not "".join(self.text[: line.line - 1]).strip()
            return count if is_short and len(line.headings) > 1 and (is_first or count > 1) else 0

        return tables.find_header(self.path, self.text, known)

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
            for number, cells in tables.rows(self.path, self.text, header):
                row = dict.fromkeys(keys, "") | dict(zip(keys, cells, strict=False))
                yield f"{self.path}, line {number}", row


def find(path: paths.PathLike, endings: Iterable[str]) -> tuple[list[UserFile], list[Path]]:
    """Returns the files to read, and the other files of the folders. Commas separate paths."""
    whole = os.path.expanduser(path)
    is_one = os.path.exists(whole) or glob.glob(whole, recursive=True)
    parts = [whole] if is_one else re.split(r"\s*,\s*", whole.strip(", "))
    chosen = paths.expand(parts, [end + z for end in endings for z in ("", *lines.COMPRESSIONS)])
    named = {Path(part).expanduser() for part in parts}
    others = set(paths.expand(parts, [""])) - set(chosen)
    return [UserFile(file, file not in named) for file in chosen], sorted(others)


def warn_left_out(files: Collection[Path], wanted: str) -> None:
    if names := [printable(valid_text(file.name)) for file in files]:
        count = f"{len(names):,} file{'s' * (len(names) > 1)}"
        print(f"warning: left out {count} with no {wanted}: {listed(names)}", file=sys.stderr)


def valid_text(name: str) -> str:
    """Returns a file name that can be saved as UTF-8. A byte that is not becomes `\\xe9`."""
    return os.fsencode(name).decode(errors="backslashreplace")


def listed_in(cell: Any) -> Any:
    """Returns the list in a cell like `['a', 'b']`, as pandas saves one. Other cells stay."""
    if isinstance(cell, str) and re.fullmatch(r"""\s*\[(['"].*['"])?\]\s*""", cell, re.DOTALL):
        try:
            return ast.literal_eval(cell.strip())
        except (SyntaxError, ValueError):
            pass
    return cell


def _key(heading: str) -> str:
    return re.sub(r"[\s-]+", "_", heading.strip().lower())


@functools.cache
def _decoder(shape: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape, strict=False, float_hook=str)


def _decode(shape: Any, content: Any, place: str, example: str) -> Any:
    try:
        return _decoder(shape).decode(content)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UserError(f"{place}: {error}; write one object a line: {example}") from error
