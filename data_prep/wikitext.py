"""Wikitext to plain paragraphs, with a span for each link to an article."""

import html
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from mwparserfromhell.parser import CTokenizer, ParserError, tokens

from data_prep import blocks, templates
from data_prep.articles import Span
from data_prep.links import Site, Target

# While the text is tidied a link is \1number\2label\3. XML cannot hold these characters.
_LINK = re.compile("\1([0-9]+)\2([^\1-\3]*)\3([^\\W\\d_]*)")
_LINK_MARK = re.compile("\1[0-9]*\2?|[\2\3]")
_CONTROL = re.compile("[\0-\x08\r]")
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")

_SPACING_TAG = re.compile(r"(?i)</?(?:br|hr|p|div|li|[uod]l|d[dt]|blockquote|poem)\b[^<>]*>")
_OTHER_TAG = re.compile(
    r"(?i)</?(?:a|b|i|u|s|q|em|strong|su[bp]|small|big|span|font|center|code|tt|var|kbd|samp|cite"
    r"|abbr|dfn|del|ins|strike|mark|bd[io]|wbr|r[bpt]|ruby|time|h[1-6]|t[dhr]|caption|ref"
    r"|math|gallery|nowiki|noinclude|onlyinclude|section|templatestyles)(?:[\s/][^<>]*)?>"
)
_EMPHASIS = re.compile(r"''+")
_SWITCH = re.compile(r"__[^\W\d_a-z]+(?:_[^\W\d_a-z]+){0,4}__")
_BLANK_LINE = re.compile(r"\n[ \t]*\n")
_BACK_MATTER = re.compile(
    r"see also|(?:foot)?notes(?: and references)?|references(?: and notes)?|citations|sources"
    r"|bibliography|further reading|external links?|works cited",
    re.IGNORECASE,
)
_REMAINS = re.compile(r"\[\[|\]\]|\{\{|\}\}|\{\||\|\}|\|\||&lt;/?ref\b|\[(?:https?:)?//")
_CITATION = re.compile(r"\([0-9]{4}[a-z]?\)[.,:] |\bISBN\b|\bpp?\. ?[0-9]")
_FLAT_LINK = re.compile(r"\[\[[^\[\]\n]*\]\]|\[[^\[\]\n]*\]")
_MAX_OPEN_BRACKETS = 64
_MIN_WORDS_IN_ITEM = 5
_ENTITY_PARTS = {
    tokens.HTMLEntityStart: "&",
    tokens.HTMLEntityNumeric: "#",
    tokens.HTMLEntityHex: "x",
    tokens.HTMLEntityEnd: ";",
}

# What removed markup leaves behind, in the order of repair.
_REPAIRS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\s{2,}|[^\S ]", " "),
        (r"([,;:])(?: ?[,;:] | [,;:])+", r"\1 "),
        (r"\([ ,;:]+(?:(?:or|and|pronounced)(?= ?[,;)])[ ,;:]*)?", "("),
        (r"[ ,;:][ ,;:]{0,8}\)", ")"),
        (r' (?:\(\(\)\)|\(\)|\[ ?\]|"")|^\(\)', ""),
        (r"  +", " "),
        (r"[,;]? ([,.;])(?= |$)(?! \.)", r"\1"),
        (r"^[ ,;:]+|^\. | $", ""),
    ]
]


class Cleaned(NamedTuple):
    text: str
    anchors: list[Span]  # An entity is the title linked to, which may be a redirect.
    infobox: str
    is_disambiguation: bool


def clean(wikitext: str, site: Site) -> Cleaned:
    text, names = blocks.strip(_CONTROL.sub("", wikitext))
    text = _OTHER_TAG.sub("", _SPACING_TAG.sub(" ", text)).replace("<", "&lt;")
    # Of four quotation marks, three are bold and one is an apostrophe.
    text = _EMPHASIS.sub(lambda marks: "'" * (len(marks[0]) == 4), _SWITCH.sub("", text))
    titles: list[str] = []
    text = "\n\n".join(_mark_links(block, site, titles) for block in _BLANK_LINE.split(text))
    paragraphs = filter(None, map(_tidy, _paragraphs(text)))
    return Cleaned(
        *_extract_links("\n".join(paragraphs), titles),
        infobox=next(filter(None, map(templates.infobox_type, names)), ""),
        is_disambiguation=any(map(templates.marks_disambiguation, names)),
    )


def _mark_links(block: str, site: Site, titles: list[str]) -> str:
    """Links become their visible text, marked and added to `titles` if they lead to an article."""
    if "[" not in block and "://" not in block:
        return block
    if _has_too_many_open_brackets(block):
        return ""
    try:
        # Indented, lists and headings are text to the parser. They are dealt with by line.
        stream = CTokenizer().tokenize(" " + block.replace("\n", "\n "), 0, True)
    except ParserError:
        return ""
    stack: list[list[list[str]]] = [[[]]]  # For each open link: its target, then its label.
    for token in stream:
        kind = type(token)
        if kind is tokens.Text:
            stack[-1][-1].append(token["text"])
        elif kind is tokens.WikilinkOpen or kind is tokens.ExternalLinkOpen:
            stack.append([[]])
        elif kind is tokens.WikilinkSeparator or kind is tokens.ExternalLinkSeparator:
            stack[-1].append([])
        elif kind is tokens.WikilinkClose or kind is tokens.ExternalLinkClose:
            link, label = [*map("".join, stack.pop()), ""][:2]
            shown = _wikilink(link, label, site, titles) if kind is tokens.WikilinkClose else label
            stack[-1][-1].append(shown)
        else:
            stack[-1][-1].append(_ENTITY_PARTS.get(kind, ""))
    return "".join(stack[0][0])


def _has_too_many_open_brackets(block: str) -> bool:
    """The parser searches the whole block for the end of each, which takes quadratic time."""
    if block.count("[") <= _MAX_OPEN_BRACKETS:
        return False
    return _FLAT_LINK.sub("", _FLAT_LINK.sub("", block)).count("[") > _MAX_OPEN_BRACKETS


def _wikilink(link: str, label: str, site: Site, titles: list[str]) -> str:
    target = site.target(link)
    if target is not Target.ARTICLE:
        return label if target is Target.ELSEWHERE else ""
    label = _LINK_MARK.sub("", label or link.strip().lstrip(":")).replace("\n", " ")
    titles.append(site.title(link))
    return f"\1{len(titles) - 1}\2{label}\3"


def _paragraphs(text: str) -> Iterator[str]:
    """Running text, and list items that read like it. Headings and back matter are left out."""
    lines: list[str] = []
    back_matter_level = 0
    for line in map(str.strip, [*text.split("\n"), ""]):
        if line and line[0] not in "=*#:;|!" and not line.startswith("----"):
            if not back_matter_level:
                lines.append(line)
            continue
        if lines:
            yield " ".join(lines)
            lines = []
        if line.startswith("="):
            level = len(line) - len(line.lstrip("="))
            if not back_matter_level or level <= back_matter_level:
                back_matter_level = level if _BACK_MATTER.fullmatch(line.strip("= ")) else 0
        elif line.startswith(("*", "#", ":", ";")) and not back_matter_level:
            item = line.lstrip("*#:; ")
            if _reads_like_prose(item):
                yield item


def _reads_like_prose(item: str) -> bool:
    is_sentence = item.endswith((".", "!", "?", "。")) or len(item.split()) >= _MIN_WORDS_IN_ITEM
    return is_sentence and not _CITATION.search(item)


def _tidy(paragraph: str) -> str:
    """The paragraph without the holes that markup left; nothing if broken markup is still in it."""
    if _REMAINS.search(paragraph):
        return ""
    paragraph = _INVISIBLE.sub("", paragraph.replace("&nbsp;", " "))
    for pattern, replacement in _REPAIRS:
        paragraph = pattern.sub(replacement, paragraph)
    return paragraph if any(map(str.isalpha, paragraph)) else ""


def _extract_links(marked: str, titles: list[str]) -> tuple[str, list[Span]]:
    first, *rest = _LINK.split(marked)
    parts = [_decode(first)]
    anchors = []
    position = len(parts[0])
    for number, label, letters, after in zip(*(rest[i::4] for i in range(4)), strict=True):
        trail = "".join(itertools.takewhile(str.islower, letters))  # [[bus]]es
        label, after = _decode(label + trail), _decode(letters[len(trail) :] + after)
        if (name := label.strip()) and (title := titles[int(number)]):
            start = position + label.index(name)
            anchors.append(Span(start, start + len(name), title, source="anchor"))
        parts += label, after
        position += len(label) + len(after)
    return "".join(parts), anchors


def _decode(text: str) -> str:
    if "&" not in text:
        return text
    # Python refuses to read a number of thousands of digits.
    text = html.unescape(re.sub(r"&#[0-9]{9,};?", "", text))
    return re.sub(r"[^\S \n]", " ", _INVISIBLE.sub("", text))
