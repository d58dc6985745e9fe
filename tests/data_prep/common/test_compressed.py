"""A bz2 stream whose start is damaged looks like the file's end to the libraries."""

import bz2
import re

import pytest

from data_prep.common import compressed, lines
from data_prep.common.errors import UserError
from data_prep.corpus.runtime import chunks
from data_prep.wikipedia.dump import Dump

LINES = [b"Line %d.\n" % number for number in range(4)]
READERS = {
    "one thread": lambda file: b"".join(block for block, _ in compressed.blocks(file, 1)),
    "two threads": lambda file: b"".join(block for block, _ in compressed.blocks(file, 2)),
    "head": compressed.head,
    "lines": lambda file: "".join(line + "\n" for _, line in lines.numbered(file)).encode(),
}


def flipped(content, stream, byte=0):
    at = [start.start() for start in re.finditer(b"BZh9", content)][stream] + byte
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("stream", [1, 3])
def test_a_damaged_start_is_an_error(write, reader, stream):
    content = b"".join(map(bz2.compress, LINES))
    assert READERS[reader](write("a.bz2", content + bz2.compress(b""))) == b"".join(LINES)
    with pytest.raises(UserError, match=r"cannot read .*a\.bz2"):
        READERS[reader](write("a.bz2", flipped(content, stream)))


@pytest.mark.parametrize("chunk_bytes", [1, 10**6])
@pytest.mark.parametrize(("stream", "byte"), [(1, 0), (1, 5), (2, 0), (3, 2), (3, 5)])
def test_no_page_is_lost_in_silence(
    write, dump_of, multistream, monkeypatch, chunk_bytes, stream, byte
):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", chunk_bytes)
    content = multistream(dump_of(dict.fromkeys("ABCD", "Text.")))
    file = write("a.bz2", content)
    dump = Dump(file, True)  # Its look at the head would find the damage in so small a file.
    file.write_bytes(flipped(content, stream, byte))
    with pytest.raises(UserError, match=r"cannot read .*a\.bz2"):
        [list(chunk.pages()) for chunk in dump.read_chunks(1)]
