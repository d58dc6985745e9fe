"""Converts wikitext to plain paragraphs, with a span for each link to an article.

Building a parse tree would take many times longer than the whole build. So each step is one scan of
the page, and each pattern starts with a literal (fastest in `re`) and never backtracks far.
"""

import re
from typing import NamedTuple

from data_prep.sources.wikitext import anchors, blocks, editions, emphasis, prose
from data_prep.sources.wikitext.anchors import Anchors
from data_prep.sources.wikitext.links import Site
from data_prep.sources.wikitext.marks import INDENT

_TAG = re.compile(
    r"</?(?i:(br|hr|p|div|li|[uod]l|d[dt]|blockquote|poem)|a|b|i|u|s|q|em|strong|su[bp]|small|big"
    r"|span|font|center|code|tt|var|kbd|samp|cite|abbr|dfn|del|ins|strike|mark|bd[io]|wbr|r[bpt]"
    r"|ruby|time|h[1-6]|t[dhr]|tbody|caption|ref|references|math|gallery|nowiki|noinclude"
    r"|onlyinclude|section|templatestyles)(?:[\s/][^<>]*+)?>"
)
_INDENTED = re.compile(r"\n (?!\|)")  # Not the fields of a template.
_SWITCH = re.compile(r"__[^\W\d_a-z]++(?:_[^\W\d_a-z]++){0,4}__")
_VARIANTS = re.compile(r"-\{(?:([^{}|]*+)\|)?(?:\s*+[a-z-]++:([^;{}]*+)[^{}]*+|([^{}]*+))\}-")
_HEADING = re.compile(r"\n(==*+)([^\n]*+)")
_LISTED_SITE = re.compile(r"\n[*#]++ *+(?:\[?https?:|\[)//[^\n\]]*+\]?[^\n\]]*+(?!\])")
_POWER = re.compile(r"<sup>([-−+]?[0-9]{1,4})</sup>")
_RAISED = str.maketrans("0123456789-−+", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻⁺")


class Cleaned(NamedTuple):
    text: str
    anchors: Anchors
    infobox: str
    is_disambiguation: bool


def clean(wikitext: str, site: Site, title: str = "") -> Cleaned:
    wikitext = _INDENTED.sub(INDENT, wikitext.replace(anchors.MARK, "").replace("\r", ""))
    page = blocks.Stripped(wikitext, title, site.language)
    text = _strip_inline_markup(_without_back_matter(page.text, site.language), site.language)
    text = prose.tidy(prose.paragraphs(anchors.mark(text, site)))
    return Cleaned(*anchors.extract(text, site), page.infobox, page.is_disambiguation)


def _without_back_matter(text: str, language: str) -> str:
    """Removes all headings, and sections such as References that are not running text."""
    headings = editions.names(language, "back_matter")
    lead, *rest = _HEADING.split(text)
    kept = [lead]
    left_out = 0  # The level of the heading whose sections are being left out.
    for marks, heading, section in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        if not left_out or len(marks) <= left_out:
            left_out = len(marks) if heading.strip("=:' \t").lower() in headings else 0
        if not left_out:
            kept.append(section)
    return _LISTED_SITE.sub("\n", "\n".join(kept))


def _strip_inline_markup(text: str, language: str) -> str:
    if "<" in text:
        text = _POWER.sub(lambda power: power[1].translate(_RAISED), text)  # 10⁶ is not 106.
        text = _TAG.sub(lambda tag: " " if tag[1] else "", text)
    if "_" in text:
        text = _SWITCH.sub("", text)
    if language == "zh":  # Keep the first of several regional spellings.
        text = _VARIANTS.sub(lambda m: "" if m[1] in ("H", "T") else m[2] or m[3] or "", text)
    return emphasis.strip(text)
