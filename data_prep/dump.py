"""Streaming the pages of a MediaWiki XML dump."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, cast
from xml.etree import ElementTree

from xopen import xopen

from data_prep.errors import UserError
from data_prep.links import Site

# With nothing allowed before the root there is no DOCTYPE, and so no entity to expand.
_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?(?:<!--[^>]*>\s*)*<mediawiki\b")
_REDIRECT = re.compile(r"\s*#REDIRECT\s*:?\s*\[\[([^\]|]+)", re.IGNORECASE)
_CHUNK = 1 << 16


class Page(NamedTuple):
    site: Site
    title: str
    is_article: bool  # In the main namespace.
    redirect: str | None
    text: str  # Of the last revision.


class CutShortError(UserError):
    """Raised after the last whole page."""

    def __init__(self, path: Path):
        super().__init__(
            f"{path} is cut short: it ends before </mediawiki>; download it again, "
            "or add --allow-truncated to keep its whole pages"
        )


def check(path: Path) -> None:
    """Refuses what is not a dump, from its first bytes."""
    head = next(_chunks(path), b"")
    if not _START.match(head):
        fault = "is not a MediaWiki XML dump" if head else "is empty"
        raise UserError(
            f"{path} {fault}; give a pages-articles dump, or use `data_prep text` for other text"
        )


def pages(path: Path) -> Iterator[Page]:
    check(path)
    site, text = Site(), ""
    for root, element in _elements(path):
        match element.tag.rpartition("}")[2]:
            case "siteinfo":
                namespaces = element.iterfind("{*}namespaces/{*}namespace")
                site = Site(
                    {each.text: each.get("key", "") for each in namespaces if each.text},
                    capitalises=element.findtext("{*}case") != "case-sensitive",
                )
            case "revision":
                text = element.findtext("{*}text", "")
                element.clear()
            case "page":
                yield _page(element, site, text)
                text = ""
                root.clear()


def _page(element: ElementTree.Element, site: Site, text: str) -> Page:
    title = element.findtext("{*}title", "").strip()
    namespace = element.findtext("{*}ns")
    is_article = namespace.strip() == "0" if namespace else site.namespace(title) is None
    marker = element.find("{*}redirect")
    redirect = None if marker is None else marker.get("title", "")
    if not redirect and (written := _REDIRECT.match(text)):
        redirect = written[1]
    return Page(site, title, is_article, redirect and site.title(redirect), text)


def _elements(path: Path) -> Iterator[tuple[ElementTree.Element, ElementTree.Element]]:
    """Each element as it closes, with the root."""
    parser: ElementTree.XMLPullParser = ElementTree.XMLPullParser(["start", "end"])
    root, closed = None, False
    try:
        for chunk in _chunks(path):
            parser.feed(chunk)
            events = cast(Iterator[tuple[str, ElementTree.Element]], parser.read_events())
            for event, element in events:
                if root is None:
                    root = element
                elif event == "end":
                    closed = element is root
                    yield root, element
    except ElementTree.ParseError as error:
        raise UserError(f"{path} is not valid XML ({error}); download it again") from error
    if not closed:
        raise CutShortError(path)


def _chunks(path: Path) -> Iterator[bytes]:
    try:
        with cast(io.BufferedIOBase, xopen(path, "rb", threads=0)) as file:
            # Unlike read, read1 hands over what came before a cut.
            while chunk := file.read1(_CHUNK):
                yield chunk
    except EOFError as error:
        raise CutShortError(path) from error
    except Exception as error:  # Each decompressor that xopen may choose has its own.
        raise UserError(f"cannot read {path} ({error}); check it, or download it again") from error
