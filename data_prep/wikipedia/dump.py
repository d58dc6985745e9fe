"""Splits a MediaWiki XML dump into chunks of complete pages that any process can read."""

import bz2
import html
import mmap
import re
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.parsers import expat

from data_prep.common import compressed
from data_prep.common.compressed import CutShortError
from data_prep.common.errors import UserError
from data_prep.corpus.runtime import chunks
from data_prep.wikipedia.wikitext.links import Site

MAX_PAGE_CHARACTERS = 4_000_000  # Wikipedia's own limit is 2 MiB.
# The most XML of one page that is kept in memory. A character takes up to 6 bytes: `&quot;`.
MAX_PAGE_BYTES = 8 * MAX_PAGE_CHARACTERS

# No DOCTYPE is allowed before the root element, so there are no XML entities to expand.
_START = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?(?:<!--[^>]*>\s*)*<mediawiki\b[^>]*>"
)
_LANGUAGE = re.compile(rb"""xml:lang=["']([a-zA-Z-]+)""")
_SITE = re.compile(rb"<siteinfo>.*</siteinfo>", re.DOTALL)
_REDIRECT = re.compile(r"\s*+#REDIRECT\s*+:?\s*+\[\[([^\]|]+)", re.IGNORECASE)
_STREAM = re.compile(rb"BZh[1-9]1AY&SY")  # The header of a bz2 stream and of its first block.
_PAGE_END, _END = b"</page>", b"</mediawiki>"
_COMPRESSION = 4  # The approximate compression ratio of bz2 on a dump.


class Page(NamedTuple):
    title: str
    is_article: bool  # In the main namespace.
    redirect: str | None
    text: str | None  # The last revision's text, or None if it is too long.


class DumpChunk(NamedTuple):
    """Complete pages, given as XML or as a byte range of a multistream file."""

    path: Path
    site: Site
    content: bytes | range
    line: int  # Where the XML starts.
    position: int  # The bytes of the file read so far.

    def pages(self) -> Iterator[Page]:
        xml = self.content
        if isinstance(xml, range):
            xml = compressed.read_streams(self.path, xml)
        for page in _parse(b"<pages>" + xml + b"</pages>", self.path, self.line).iter("page"):
            yield _page(page, self.site)


class Dump:
    def __init__(self, path: Path, allow_truncated: bool):
        """Checks the first and last bytes of the file, and raises if it is not a dump."""
        self.path = path
        head = compressed.head(path)
        start = _START.match(head)
        ends_whole = compressed.ends_whole(path)
        if not ends_whole and not allow_truncated and (start or not head):
            raise CutShortError(path)
        if not start and (head or ends_whole):
            fault = "is not a MediaWiki XML dump" if head else "is empty"
            raise UserError(
                f"{path} {fault}; give a mediawiki_content_current or pages-articles dump, "
                "or use `data_prep text` for other text"
            )
        self._root = start[0] if start else b""
        self.site = _site(self._root, head.partition(b"<page>")[0], path)
        self._pages_start = _size_of_header_stream(path) if ends_whole else 0
        self.is_multistream = self._pages_start > 0

    def read_chunks(self, threads: int) -> Generator[DumpChunk]:
        """Yields the chunks. A truncated dump raises after its last complete page."""
        return self._streams() if self.is_multistream else self._in_order(threads)

    def _streams(self) -> Generator[DumpChunk]:
        """Splits between bz2 streams. Each holds 100 complete pages, so no index is needed."""
        with (
            self.path.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):

            def next_stream(position: int) -> int:
                found = _STREAM.search(data, position)
                return found.start() if found else len(data)

            start, size = self._pages_start, 1 + chunks.CHUNK_BYTES // _COMPRESSION
            while (stop := next_stream(start + size)) < len(data):
                data.madvise(mmap.MADV_DONTNEED)
                # In a worker, a link such as /dev/stdin leads to another file.
                yield DumpChunk(self.path.resolve(), self.site, range(start, stop), 0, stop)
                start = stop
        last = compressed.read_streams(self.path, range(start, stop)) if start < stop else b""
        yield from self._last(last, 0, stop)

    def _in_order(self, threads: int) -> Generator[DumpChunk]:
        line = self._root.count(b"\n") + 1
        held, position = bytearray(), 0
        skip, searched = len(self._root), 0
        try:
            for block, position in compressed.blocks(self.path, threads):
                held += block[skip:]
                skip = max(skip - len(block), 0)
                while (end := held.find(_PAGE_END, max(chunks.CHUNK_BYTES, searched))) >= 0:
                    xml = bytes(held[: end + len(_PAGE_END)])
                    del held[: len(xml)]
                    yield DumpChunk(self.path, self.site, xml, line, position)
                    line, searched = line + xml.count(b"\n"), 0
                if len(held) > chunks.CHUNK_BYTES + MAX_PAGE_BYTES:
                    _shorten_last_page(held, self.path)
                searched = max(len(held) - len(_PAGE_END), 0)
        except CutShortError:
            if _END in held:  # Only the compressor's checksum is missing.
                yield from self._last(bytes(held), line, position)
                raise
        yield from self._last(bytes(held), line, position)

    def _last(self, xml: bytes, line: int, position: int) -> Iterator[DumpChunk]:
        pages, end, _ = xml.rpartition(_END)
        if not end:
            pages = b"".join(xml.rpartition(_PAGE_END)[:2])
        yield DumpChunk(self.path, self.site, pages, line, position)
        if not end:
            raise CutShortError(self.path)


def _shorten_last_page(held: bytearray, path: Path) -> None:
    """Drops an unfinished page's earlier revisions, and its text if that is still too long."""
    page = held.rfind(b"<page>")
    first, last = held.find(b"<revision>", page), held.rfind(b"<revision>")
    if page < 0 or first < 0:
        raise UserError(f"{path} holds over {MAX_PAGE_BYTES:,} bytes without a page; get it again")
    del held[first:last]
    text = held.find(b"<text", first)
    if len(held) - first > MAX_PAGE_BYTES and text >= 0:
        start = held.find(b">", text) + 1
        # Keep the end of the text, from a position that is not inside a character or a tag.
        tag = held.find(b"<", start)
        space = max(held.rfind(b" ", start), held.rfind(b"&", start), held.rfind(b"\n", start))
        held[text : tag if tag >= 0 else max(space, start)] = b'<text toolong="">'


def _size_of_header_stream(path: Path) -> int:
    """Returns the size of the first bz2 stream if it holds only the header, else 0."""
    with path.open("rb") as file:
        data = file.read(1 << 16)
    if not _STREAM.match(data):
        return 0
    decompressor = bz2.BZ2Decompressor()
    header = decompressor.decompress(data, 1 << 20)
    is_alone = decompressor.eof and header.rstrip().endswith(b"</siteinfo>")
    return len(data) - len(decompressor.unused_data) if is_alone else 0


def _site(root: bytes, header: bytes, path: Path) -> Site:
    written = _SITE.search(header)
    info = _parse(written[0] if written else b"<siteinfo/>", path, 1)
    name = info.findtext("dbname", "").strip()
    if declared := _LANGUAGE.search(root):
        language = declared[1].decode().lower()
    else:
        language = name.partition("wik")[0].replace("_", "-") or "en"
    return Site(
        {each.text: each.get("key", "") for each in info.iter("namespace") if each.text},
        capitalizes=info.findtext("case") != "case-sensitive",
        language=language,
        name=name or f"{language.replace('-', '_')}wiki",
    )


def _parse(xml: bytes, path: Path, line: int) -> ElementTree.Element:
    # Faster than ElementTree's own parser, which handles the text line by line.
    parser, tree = expat.ParserCreate(), ElementTree.TreeBuilder()
    parser.buffer_size, parser.buffer_text = 1 << 20, True
    parser.StartElementHandler, parser.EndElementHandler = tree.start, tree.end
    parser.CharacterDataHandler = tree.data
    try:
        parser.Parse(xml, True)
        return tree.close()
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        place = f", line {line + error.lineno - 1}" if line else ""
        raise UserError(f"{path} is not valid XML ({cause}{place}); download it again") from error


def _page(element: ElementTree.Element, site: Site) -> Page:
    title = element.findtext("title", "").strip()
    namespace = element.findtext("ns")
    is_article = namespace.strip() == "0" if namespace else site.namespace(title) is None
    revisions = element.findall("revision")
    written = revisions[-1].find("text") if revisions else None
    text = "" if written is None else written.text or ""
    marker = element.find("redirect")
    redirect = None if marker is None else marker.get("title", "")
    if not redirect and (link := _REDIRECT.match(text)):
        redirect = html.unescape(link[1][:1000])
    too_long = len(text) > MAX_PAGE_CHARACTERS or (
        written is not None and "toolong" in written.attrib
    )
    return Page(title, is_article, redirect and site.title(redirect), None if too_long else text)
