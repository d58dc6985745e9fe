"""Reading very large files that may be compressed, or cut short."""

import contextlib
import gzip
import io
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import indexed_bzip2
from xopen import xopen

from data_prep.errors import UserError

_BLOCK = 1 << 20
_GZIP = b"\x1f\x8b"
_BZ2_END = 0x177245385090  # 48 bits. A checksum of 32 follows, then up to 7 to fill the byte.


class CutShortError(UserError):
    def __init__(self, path: Path | str):
        super().__init__(path)

    def __str__(self) -> str:
        return (
            f"{self.args[0]} is cut short; download it again, "
            "or add --allow-truncated to keep what is whole in it"
        )


def head(path: Path, size: int = 1 << 16) -> bytes:
    """At least the first `size` bytes of the content, if it has as many."""
    content = b""
    with contextlib.suppress(CutShortError):
        for block, _ in _in_one_thread(path):
            content += block
            if len(content) >= size:
                break
    return content


def ends_whole(path: Path) -> bool:
    """False for a bz2 file without its closing mark. Other kinds have to be read to be known."""
    if not _is_bz2(path):
        return True
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 11, 0))
        tail = int.from_bytes(file.read())
    return any((tail >> (32 + filling)) % 2**48 == _BZ2_END for filling in range(8))


def blocks(path: Path, threads: int) -> Iterator[tuple[bytes, int]]:
    """The content, and how much of the file lies behind. A cut is raised after all before it."""
    if not (_is_bz2(path) and ends_whole(path)):
        yield from _in_one_thread(path)
        return
    with _reading(path), indexed_bzip2.open(str(path), parallelization=threads) as file:
        while block := file.read(_BLOCK):
            yield block, file.tell_compressed() // 8


def read_streams(path: Path, place: range) -> bytes:
    """The content of the whole bz2 streams at `place`."""
    with _reading(path), path.open("rb") as file:
        file.seek(place.start)
        streams = io.BytesIO(file.read(len(place)))
        with indexed_bzip2.open(streams, parallelization=1) as content:
            return content.read()


def _in_one_thread(path: Path) -> Iterator[tuple[bytes, int]]:
    with _reading(path), path.open("rb") as raw:
        # Unlike read, and unlike xopen's gzip, read1 hands over what came before a cut.
        is_gzip = raw.peek(2)[:2] == _GZIP
        with gzip.open(raw) if is_gzip else xopen(raw, "rb", threads=0) as file:
            while block := cast(io.BufferedIOBase, file).read1(_BLOCK):
                yield block, raw.tell()


def _is_bz2(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(3) == b"BZh"


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except EOFError as error:
        raise CutShortError(path) from error
    except Exception as error:  # Each decompressor has its own.
        raise UserError(f"cannot read {path} ({error}); check it, or download it again") from error
