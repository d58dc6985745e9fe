"""Turns a PDF into paragraphs, without its page numbers and running headers and footers."""

import itertools
import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from data_prep.common.errors import UserError
from data_prep.sources.text.skipping import NotReadError

MAX_BYTES = 200_000_000

_MARGIN = 0.1  # The share of a page's height, at the top and bottom, that may hold a header.
_PAGE_NUMBER = re.compile(r"\W*(page |p\. ?)?(#|[ivx]+)( ?(of|/) ?#)?\W*")
_UNKNOWN_GLYPH = re.compile(r"\(cid:\d+\)")
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_OCR = "add its text with an OCR program, such as ocrmypdf"


class _Block(NamedTuple):
    text: str
    is_in_margin: bool

    @property
    def pattern(self) -> str:
        """The text without what changes from page to page."""
        return re.sub(r"\d+", "#", " ".join(self.text.lower().split()))


class _Page(NamedTuple):
    blocks: list[_Block]
    has_picture: bool


def paragraphs(path: Path) -> Iterator[str]:
    """Yields the paragraphs. If some pages are scanned, it raises after the last paragraph."""
    pages = _pages(path)
    outer = [{block for block in page.blocks if block.is_in_margin} for page in pages]
    margins = Counter(pattern for blocks in outer for pattern in {b.pattern for b in blocks})
    # Odd and even pages may have different headers.
    running = {pattern for pattern, count in margins.items() if count >= max(2, len(pages) / 3)}
    running |= set(filter(_PAGE_NUMBER.fullmatch, margins))
    # A chapter's header is on only a few pages, but does not change.
    running |= {b.pattern for b, n in Counter(itertools.chain(*outer)).items() if n > 1}
    bodies = [
        [b.text for b in page.blocks if not (b.is_in_margin and b.pattern in running)]
        for page in pages
    ]
    blocks = [block for body in bodies for block in body]
    if not blocks:
        raise NotReadError("scanned, or without text", _OCR)
    words = set(re.findall(r"\w+(?:-\w+)*", re.sub(r"\w+-\n\w+", "", " ".join(blocks).lower())))
    for block in _rejoined(blocks):
        yield _unwrapped(block, words)
    scanned = sum(page.has_picture and not body for page, body in zip(pages, bodies, strict=True))
    if scanned:
        raise NotReadError(f"scanned in part: {scanned} of {len(pages)} pages have no text", _OCR)


def _pages(path: Path) -> list[_Page]:
    from pdfminer import high_level, layout, pdfdocument

    def parts(item: Any) -> Iterator[Any]:
        for each in item:
            yield from parts(each) if isinstance(each, layout.LTFigure) else [each]

    def read(page: Any) -> _Page:
        low, high = page.height * _MARGIN, page.height * (1 - _MARGIN)
        blocks = [
            _Block(text, text.count("\n") < 2 and (box.y1 < low or box.y0 > high))
            for box in parts(page)
            if isinstance(box, layout.LTTextBox) and (text := _legible(box.get_text()))
        ]
        return _Page(blocks, any(isinstance(each, layout.LTImage) for each in parts(page)))

    logging.getLogger("pdfminer").setLevel(logging.ERROR)  # It warns about harmless flaws.
    try:
        found = high_level.extract_pages(path, laparams=layout.LAParams(all_texts=True))
        return list(map(read, found))
    except pdfdocument.PDFEncryptionError as error:
        raise NotReadError("encrypted", "save a copy without a password") from error
    except Exception as error:  # A damaged file can raise any type.
        cure = "download or export it again, or leave it out"
        raise UserError(f"cannot read {path} as a PDF ({error}); {cure}") from error


def _legible(text: str) -> str:
    """Returns "" if the font does not say which characters most of the glyphs are."""
    text, unknown = _UNKNOWN_GLYPH.subn("", text.replace("\0", ""))
    text = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    rows = (" ".join(row.split()) for row in text.split("\n"))
    return "\n".join(filter(None, rows)) if unknown < len(text) else ""


def _rejoined(blocks: list[str]) -> Iterator[str]:
    """Joins a sentence that continues in the next column or on the next page."""
    held = blocks[0]
    for block in blocks[1:]:
        if block[0].islower() and held[-1] not in ".!?":
            held += "\n" + block
        else:
            yield held
            held = block
    yield held


def _unwrapped(block: str, words: set[str]) -> str:
    """Joins the lines. The document's other `words` tell if a hyphen at a line's end belongs."""

    def join(found: re.Match[str]) -> str:
        left, right = found[1].lower(), found[2].lower()
        is_compound = f"{left}-{right}" in words or {left, right} <= words
        is_split = found[1].isalpha() and found[2].islower() and not is_compound
        return found[1] + ("" if is_split or left + right in words else "-") + found[2]

    return re.sub(r"\b(\w+)-\n(\w+)", join, re.sub("\xad\n?", "", block)).replace("\n", " ")
