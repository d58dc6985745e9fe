"""Converts wikitext to plain paragraphs, with a span for each link to an article.

Building a parse tree would take many times longer than the whole build. So each step is one scan of
the page, and each pattern starts with a literal (fastest in `re`) and never backtracks far.
"""

import re
from typing import NamedTuple

from data_prep.wikipedia.wikitext import anchors, blocks, editions, emphasis, gaps, prose, tags
from data_prep.wikipedia.wikitext.anchors import Anchors
from data_prep.wikipedia.wikitext.gaps import Losses
from data_prep.wikipedia.wikitext.links import Site
from data_prep.wikipedia.wikitext.marks import FORMULA, GAP, GAP_END, INDENT, REMOVED, UNKNOWN

_INDENTED = re.compile(r"\n (?!\|)")  # Not the fields of a template.
_SWITCH = re.compile(r"__[^\W\d_a-z]++(?:_[^\W\d_a-z]++){0,4}__")
_HEADING = re.compile(r"\n(==*+)([^\n]*+)")
_LISTED_SITE = re.compile(r"\n[*#]++ *+(?:\[?https?:|\[)//[^\n\]]*+\]?[^\n\]]*+(?!\])")


class Cleaned(NamedTuple):
    text: str
    anchors: Anchors
    infobox: str
    is_disambiguation: bool


def clean(wikitext: str, site: Site, title: str = "", losses: Losses | None = None) -> Cleaned:
    """Cleans a page. The sentences that it leaves out because of a gap are added to `losses`."""
    for mark in (anchors.MARK, FORMULA, REMOVED, GAP, GAP_END, UNKNOWN, "\r"):
        wikitext = wikitext.replace(mark, "")
    wikitext = _INDENTED.sub(INDENT, wikitext)
    page = blocks.Stripped(wikitext, title, site.language)
    text = _strip_inline_markup(_without_back_matter(page.text, site.language), site.language)
    if losses is None or page.is_disambiguation:
        losses = Losses()
    paragraphs = prose.paragraphs(anchors.mark(text, site))
    text = prose.tidy([gaps.close(x, page.causes, site.language, losses) for x in paragraphs])
    return Cleaned(*anchors.extract(text, site), page.infobox, page.is_disambiguation)


def _without_back_matter(text: str, language: str) -> str:
    """Removes all headings, and sections such as References that are not running text."""
    headings = editions.names(language, "back_matter")
    lead, *rest = _HEADING.split(text)
    kept = [lead]
    left_out = 0  # The level of the heading whose sections are being left out.
    for marks, heading, section in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        if not left_out or len(marks) <= left_out:
            name = gaps.removed(heading).strip("=:' \t").lower()
            left_out = len(marks) if name in headings else 0
        if not left_out:
            kept.append(section)
    return _LISTED_SITE.sub("\n", "\n".join(kept))


def _strip_inline_markup(text: str, language: str) -> str:
    if "<" in text:
        text = tags.strip(text, language)
    if "_" in text:
        text = _SWITCH.sub("", text)
    return emphasis.strip(text)
