"""Reads a user's text files line by line. Errors name the file and the line."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TypeVar

import msgspec

from data_prep.common import compressed
from data_prep.common.errors import UserError

MAX_LINE_CHARACTERS = 10_000_000
MAX_FILE_CHARACTERS = 500_000_000  # For a file that has to be read all at once.
COMPRESSIONS = (".gz", ".bz2", ".xz")

T = TypeVar("T")


def kind(path: Path) -> str:
    """Returns the file's extension in lower case, ignoring .gz, .bz2 and .xz."""
    name = Path(path.name.lower())
    return (name.with_suffix("") if name.suffix in COMPRESSIONS else name).suffix


def numbered(path: Path) -> Iterator[tuple[int, str]]:
    """Yields each line's number (from 1) and its text without the newline."""
    with _opened(path) as file:
        lines = iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), "")
        for number, line in enumerate(lines, 1):
            if len(line) > MAX_LINE_CHARACTERS:
                limit = f"over {MAX_LINE_CHARACTERS:,} characters"
                raise UserError(f"{path}, line {number}: {limit}; split it")
            if "\0" in line:
                raise UserError(f"{path}, line {number}: not plain text; save it as UTF-8 text")
            yield number, line.rstrip("\n")


def all_lines(path: Path) -> list[str]:
    found, size = [], 0
    for _, line in numbered(path):
        if (size := size + len(line) + 1) > MAX_FILE_CHARACTERS:
            raise too_large(path, MAX_FILE_CHARACTERS, "characters")
        found.append(line)
    return found


def start(path: Path, characters: int = 1 << 16) -> str:
    with _opened(path) as file:
        return file.read(characters)


def whole(path: Path, limit: int | None = None) -> str:
    limit = limit or MAX_FILE_CHARACTERS
    if len(text := start(path, limit + 1)) > limit:
        raise too_large(path, limit, "characters")
    return text


def binary(path: Path, limit: int) -> bytes:
    """Returns the decompressed bytes of a file."""
    if len(content := compressed.head(path, limit + 1, allow_truncated=False)) > limit:
        raise too_large(path, limit, "bytes")
    return content


def check_size(path: Path, limit: int) -> None:
    if path.stat().st_size > limit:
        raise too_large(path, limit, "bytes")


def too_large(path: Path, limit: int, unit: str) -> UserError:
    return UserError(f"{path}: over {limit:,} {unit}; split it")


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[IO[str]]:
    if path.is_fifo():  # Readers look at a file's start first. `paths.expand` copies a pipe.
        raise UserError(f"{path} is a pipe, which can be read only once; save it to a file")
    try:
        with compressed.open_text(path, "utf-8-sig") as file:
            yield file
    except UserError:
        raise
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except Exception as error:  # Each decompressor has its own exception type.
        raise UserError(f"cannot read {path} ({error}); check that the file is whole") from error


def records(path: Path, shape: type[T], example: str) -> Iterator[tuple[str, T]]:
    """Yields `("FILE, line N", object)` for each line of a JSON Lines file."""
    decoder = msgspec.json.Decoder(shape, strict=False)
    for number, line in numbered(path):
        if line.strip():
            place = f"{path}, line {number}"
            try:
                yield place, decoder.decode(line)
            except (msgspec.DecodeError, RecursionError) as error:
                raise UserError(f"{place}: {error}; write one object a line: {example}") from error


def strings(*fields: str | int | list[str | int] | None) -> tuple[str, ...]:
    """Returns the distinct, non-empty values of JSON fields that hold one value or a list."""
    values = (v for field in fields for v in (field if isinstance(field, list) else [field]))
    return tuple(dict.fromkeys(filter(None, (str(v).strip() for v in values if v is not None))))
