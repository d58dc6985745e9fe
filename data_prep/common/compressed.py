"""Reads very large files that may be compressed or truncated."""

import bz2
import contextlib
import gzip
import io
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, cast

import indexed_bzip2
from xopen import xopen

from data_prep.common.errors import UserError

_BLOCK = 1 << 20
_GZIP, _BZ2 = b"\x1f\x8b", b"BZh"
_BZ2_END = 0x177245385090  # 48 bits, followed by a 32-bit checksum and 0 to 7 padding bits.
_SMALLEST_STREAM = 37  # The size in bytes of the smallest bz2 stream that is not empty.


class CutShortError(UserError):
    def __str__(self) -> str:
        cure = "download it again, or add --allow-truncated to use its complete part"
        return f"{self.args[0]} is cut short; {cure}"


class _Bz2Streams(io.RawIOBase):
    """Reads bz2 streams. Unlike `bz2.open`, it raises if the start of a stream is damaged."""

    def __init__(self, file: IO[bytes]):
        self._file = file
        self._stream = bz2.BZ2Decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        content = b""
        while not content:
            data = b""
            if self._stream.eof:
                if not (data := self._stream.unused_data or self._file.read(1 << 16)):
                    return 0
                self._stream = bz2.BZ2Decompressor()
            elif self._stream.needs_input and not (data := self._file.read(1 << 16)):
                raise EOFError("it ends inside a stream")
            content = self._stream.decompress(data, len(buffer))
        buffer[: len(content)] = content
        return len(content)


@contextlib.contextmanager
def open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    if path.is_file() and _is_bz2(path):
        with path.open("rb") as raw:
            yield io.TextIOWrapper(io.BufferedReader(_Bz2Streams(raw)), encoding)
    else:
        with xopen(path, "rt", encoding=encoding, threads=0) as file:
            yield file


def head(path: Path, size: int = 1 << 16, allow_truncated: bool = True) -> bytes:
    """Returns at least the first `size` decompressed bytes, or all of a shorter file."""
    content = bytearray()
    try:
        for block, _ in _in_one_thread(path):
            content += block
            if len(content) >= size:
                break
    except CutShortError as error:
        if not allow_truncated:
            raise UserError(f"{path} is cut short; check that the file is whole") from error
    return bytes(content)


def ends_whole(path: Path) -> bool:
    """Returns False for a bz2 file without its end marker. Other formats cannot be checked so."""
    if not _is_bz2(path):
        return True
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 11, 0))
        tail = int.from_bytes(file.read())
    return any((tail >> (32 + filling)) % 2**48 == _BZ2_END for filling in range(8))


def blocks(path: Path, threads: int) -> Iterator[tuple[bytes, int]]:
    """Yields each block and its file position. A truncated file raises after its last block."""
    if not (_is_bz2(path) and ends_whole(path)):
        yield from _in_one_thread(path)
        return
    with _reading(path), indexed_bzip2.open(str(path), parallelization=threads) as file:
        while block := file.read(_BLOCK):
            yield block, file.tell_compressed() // 8
        _check_all_was_read(file.block_offsets(), range(path.stat().st_size))


def read_streams(path: Path, place: range) -> bytes:
    """Decompresses the complete bz2 streams in the byte range `place`."""
    with _reading(path), path.open("rb") as file:
        file.seek(place.start)
        streams = io.BytesIO(file.read(len(place)))
        with indexed_bzip2.open(streams, parallelization=1) as reader:
            content: bytes = reader.read()
            _check_all_was_read(reader.block_offsets(), place)
            return content


def _check_all_was_read(offsets: dict[int, int], place: range) -> None:
    """Raises if the reader stopped at a damaged stream, where it only warns. Offsets are bits."""
    reached = place.start + max(offsets, default=0) // 8
    if place.stop - reached >= _SMALLEST_STREAM:
        raise ValueError(f"it is damaged near byte {reached:,}")


def _in_one_thread(path: Path) -> Iterator[tuple[bytes, int]]:
    with _reading(path), path.open("rb") as raw, _decompressed(raw) as file:
        # Unlike read and xopen's gzip, read1 returns the data that comes before a truncation.
        while block := file.read1(_BLOCK):
            yield block, raw.tell()


def _decompressed(raw: io.BufferedReader) -> io.BufferedIOBase:
    if raw.peek(3).startswith(_BZ2):
        return io.BufferedReader(_Bz2Streams(raw))
    if raw.peek(2).startswith(_GZIP):
        return gzip.open(raw)
    return cast(io.BufferedIOBase, xopen(raw, "rb", threads=0))


def _is_bz2(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(3) == _BZ2


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except EOFError as error:
        raise CutShortError(path) from error
    except Exception as error:  # Each decompressor has its own exception type.
        raise UserError(f"cannot read {path} ({error}); check it, or download it again") from error
