"""Reads a web page's main content, without the menus, notices and links around it."""

import itertools
import logging
import re
import warnings
from pathlib import Path
from typing import Any

import ftfy

from data_prep.common import lines
from data_prep.documents.document import Block
from data_prep.documents.formats import confluence, html
from data_prep.documents.formats.html import Found

_CONTENT = "main, article, [role=main]"
_ALWAYS_FRAME = """nav, [role=navigation], [role=banner], [role=contentinfo], [role=search],
    [role=menu], [role=menubar], [role=dialog], [role=alertdialog]"""
_FRAME_OUTSIDE_CONTENT = "header, footer, aside"
_FRAME_NAME = re.compile(  # an id or a class
    r"((site|page|main|top|side|global)[-_]?)?(nav(bar|box|igation)?|menu|header|footer|sidebar)"
    r"|breadcrumbs?|toc|pagination|ads?|advert(isement)?|skip-link|cookies?([-_].*)?",
    re.IGNORECASE,
)
_MISREAD = re.compile("[ÂÃ][\x80-\xbf]|â€")
_STRUCTURE = "item", "row", "code"
_SHORT_PAGE = 1000  # characters, outside the frame
_FEW_LINKS = 0.1  # of the blocks


def read(path: Path) -> tuple[str, list[Block]]:
    """Returns the title and the blocks. The encoding is the one that a browser would use."""
    from w3lib.encoding import html_to_unicode

    _, markup = html_to_unicode(None, lines.binary(path, html.MAX_BYTES))
    if _MISREAD.search(markup):  # UTF-8 in a page that declares another encoding, or none
        markup = re.sub("[^<>]+", lambda text: ftfy.fix_encoding(text[0]), markup)
    if "<ac:" in markup:
        markup = confluence.as_html(markup)
    elif ".xhtml" in path.name.lower() or re.search(r"^<\?xml|<time [^<>]*/>", markup):
        markup = html.of_xhtml(markup)
    title = html.LexborHTMLParser(markup[:100_000]).css_first("title")
    body = html.parse(markup)
    if body.css_first(f"a[href], button, {_ALWAYS_FRAME}, {_CONTENT}"):  # or else it is no site
        _mark_zones(body)
    found = html.walk(body)
    inner = [each for each in found if each.place.zone != "frame"]
    size = sum(len(each.block.text) for each in inner)
    links = sum(each.link_share > 0.5 for each in inner)
    is_plain = size < _SHORT_PAGE or (len(inner) == len(found) and links < _FEW_LINKS * len(inner))
    if is_plain and 4 * size >= sum(len(x.block.text) for x in found if x.link_share < 0.5):
        kept = _without_menus(inner)
    else:
        kept = _main_content(found, body.html) or _without_menus(inner or found)
    return " ".join(title.text().split()) if title else "", [each.block for each in kept]


def _mark_zones(body: Any) -> None:
    """The nearest mark counts, so content inside an unclosed header is still content."""
    for node in body.css("div, ul, ol, table, td, section, p, form"):
        names = [node.id or "", *(node.attributes.get("class") or "").split()]
        if any(map(_FRAME_NAME.fullmatch, names)):
            node.attrs["data-zone"] = "frame"
    own = f":is({_CONTENT}) :is(header, aside)"
    for selector, zone in (
        (_FRAME_OUTSIDE_CONTENT, "frame"),
        (own if body.css_first(_CONTENT) else "header h1, header h1 ~ p", "content"),
        (_ALWAYS_FRAME, "frame"),
    ):
        for node in body.css(selector):
            node.attrs["data-zone"] = zone
    for node in body.css(_CONTENT):
        node.attrs["data-zone"] = "content"


def _without_menus(found: list[Found]) -> list[Found]:
    """Links before the text or after it are a menu, unless the text leads to them."""
    is_text = (x.link_share < 1 or x.place.zone or x.block.text.count(" ") > 4 for x in found)
    prose = list(itertools.compress(itertools.count(), is_text))
    if not prose:
        return found
    last = found[prose[-1]].block
    leads_on = last.text.endswith(":") or last.kind == "heading"
    return found[prose[0] : None if leads_on else prose[-1] + 1]


def _main_content(found: list[Found], markup: str) -> list[Found]:
    """trafilatura chooses the text, and our own blocks keep its structure.

    It often passes over lists, tables, headings and folded answers, so these are kept too where
    they stand among the chosen text.
    """
    with warnings.catch_warnings(action="ignore"):  # about proxies, which we do not use
        import trafilatura

    logging.getLogger("trafilatura").setLevel(logging.CRITICAL)
    text = trafilatura.extract(markup, include_comments=False, deduplicate=False) or ""
    chosen = {run for line in text.split("\n") for run in _runs(line)}

    def is_chosen(each: Found) -> bool:
        parts = [cell.text for cell in each.block.cells] or each.block.text.split("\n")
        runs = [run for part in parts for run in _runs(part)]
        return 2 * sum(run in chosen for run in runs) > len(runs)

    numbers = {n for n, each in enumerate(found) if is_chosen(each)}
    prose = {n for n in numbers if len(found[n].block.text) > 60 and found[n].link_share < 0.5}
    if not prose:
        return []
    containers, first, last = {found[n].place.container for n in prose}, min(prose), max(prose)
    kept: list[Found] = []
    is_led_to = False
    for number, each in enumerate(found):
        block, place, links = each
        is_near = place.container in containers and place.zone != "frame"
        is_part = block.kind != "paragraph" or place.is_folded or links < 0.5
        is_inside = first < number < last or is_led_to or (links < 0.5 and block.kind in _STRUCTURE)
        if number in numbers:
            is_kept = number in prose or is_near or (place.zone != "frame" and links < 0.5)
        else:
            is_kept = (is_near and is_part and is_inside) or (
                place.is_folded and place.zone == "content"
            )
        kept += [each] * is_kept
        if block.kind != "item":
            is_led_to = is_kept and block.text.endswith(":")
    return kept


def _runs(text: str) -> list[tuple[str, ...]]:
    """Returns each three words in a row, or all the words of a shorter text."""
    words = re.findall(r"\w+", text.lower())
    return [tuple(words[n : n + 3]) for n in range(max(len(words) - 2, 1))]
