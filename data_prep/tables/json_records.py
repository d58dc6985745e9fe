"""Reads the records of JSON Lines, and of the usual shapes of JSON. `1.10` stays as written."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from data_prep.common import lines
from data_prep.common.errors import UserError, listed

ENDINGS = (".jsonl", ".ndjson", ".json")
_OF_ONE_RECORD = {"text", "sentence", "context", "article", "obj_label", "answer"}
_OF_ONE_OR_ALL = {"name", "subject", "entity"}  # beside a list of records, these describe the list
_DECODER = msgspec.json.Decoder(float_hook=str)


def read(path: Path, example: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields each record with its place. A bare string is a record's `text`."""
    is_list = lines.start(path).lstrip().startswith("[")
    found: Iterator[tuple[str, Any]]
    if is_list or (lines.kind(path) == ".json" and not _has_json_lines(path)):
        content = _decode(lines.whole(path).strip() or "[]", str(path), example)
        found = ((f"{path}, record {n}", x) for n, x in enumerate(_records(content, path), 1))
    else:
        filled = ((f"{path}, line {n}", line) for n, line in lines.numbered(path) if line.strip())
        found = ((place, _decode(line, place, example)) for place, line in filled)
    for place, record in found:
        if not isinstance(record, dict | str):
            raise UserError(f"{place}: this is not an object; write one object a line: {example}")
        yield place, record if isinstance(record, dict) else {"text": record}


def _decode(text: str, place: str, example: str) -> Any:
    try:
        return _DECODER.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        if "NaN" in text:  # which Python writes for a missing value, and JSON does not have
            with contextlib.suppress(ValueError, RecursionError):
                return json.loads(text, parse_float=str, parse_constant=lambda _: None)
        raise UserError(f"{place}: {error}; write one object a line: {example}") from error


def _has_json_lines(path: Path) -> bool:
    first, _, rest = lines.start(path, lines.MAX_LINE_CHARACTERS).strip().partition("\n")
    with contextlib.suppress(msgspec.DecodeError, RecursionError):
        return bool(rest) and isinstance(_DECODER.decode(first), dict)
    return False


def _records(content: Any, path: Path) -> list[Any]:
    """Unpacks a list, a record, an object around a list or of records, or a table by column."""
    if not isinstance(content, dict):
        return content if isinstance(content, list) else [content]
    values = list(content.values())
    texts = {name.lower() for name, each in content.items() if isinstance(each, str)}
    if not values or texts & _OF_ONE_RECORD:
        return [content]
    if all(isinstance(each, dict) for each in values):
        if all(row.isdigit() for each in values for row in each):  # as pandas writes a table
            rows = dict.fromkeys(row for each in values for row in each)
            return [{name: cells.get(row) for name, cells in content.items()} for row in rows]
        return values
    lists = {name: each for name, each in content.items() if isinstance(each, list) and each}
    inner = [name for name, each in lists.items() if isinstance(each[0], dict)]
    if texts & _OF_ONE_OR_ALL and not inner:
        return [content]
    if len(lists) == len(content) > 1 and not inner and len(set(map(len, values))) == 1:
        return [dict(zip(content, row, strict=True)) for row in zip(*values, strict=True)]
    if len(inner or lists) > 1:
        cure = "save each as a file of its own"
        raise UserError(f"{path} holds several lists, {listed(inner or list(lists))}; {cure}")
    longest = max((len(each) for each in values if isinstance(each, str)), default=0)
    only = next((lists[name] for name in inner or lists), [])
    return only if only and len(str(only)) > longest else [content]
