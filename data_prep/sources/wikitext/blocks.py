"""Removes the largest elements of wikitext: references, templates and tables.

Each step is one scan. An element that is never closed removes only the rest of its paragraph.
"""

import functools
import re
from collections.abc import Callable

from data_prep.sources.wikitext import templates
from data_prep.sources.wikitext.marks import FORMULA

MAX_TEMPLATE_DEPTH = 8
# Separates words as <nowiki/> does, and disappears when character references are decoded.
NOTHING = "&#1;"

_MAX_NAME = 100
_PLAIN_REFERENCE = re.compile(r"<ref(?: [^<>]*+)?(?:(?<=/)>|>[^<]*+</ref>)")
_OPAQUE_TAG = re.compile(
    r"<(?:!--|(?i:(ref|references|math|chem|ce|gallery|imagemap|timeline|score|graph|hiero|mapframe"
    r"|maplink|source|syntaxhighlight|pre|nowiki|includeonly|inputbox|categorytree|dynamicpagelist"
    r"|templatedata|indicator|script|style))(?=[\s/>])[^<>]*+>)"
)
_PARAMETER = re.compile(r"\{\{\{[^{}]*+\}\}\}")
_TABLE_EDGE = re.compile(r"\n[ \t:]*+(?:\{\||\|\})")
_HTML_TABLE_EDGE = re.compile(r"<(/?)(?i:table)(?:\s[^<>]*+)?>")
_PARAGRAPH_END = re.compile(r"\n[ \t]*+\n|\n=|\Z")
_PUNCTUATION = re.compile(r"[\[\]{}<>|'*#:;=_!]")
_FIELD = re.compile(r"\n[ \t]*+\|[^=|\n]++=")
_FIELDS_OF_A_BOX = 5
_TOP = 1000  # An infobox must start within this many characters.

# Maps the start of each opening mark to the end of its closing mark, or to 0 if it has none.
_Pairs = dict[int, int]


class Stripped:
    """A page without those elements. Top-level templates set its infobox and disambiguation."""

    def __init__(self, wikitext: str, title: str, language: str):
        self.infobox = ""
        self.is_disambiguation = False
        self._title = title
        self._language = language
        text = _strip_opaque_tags(_PLAIN_REFERENCE.sub("", wikitext))
        text = self._expand(_PARAMETER.sub("", text), MAX_TEMPLATE_DEPTH)
        text = "\n" + _HTML_TABLE_EDGE.sub(lambda edge: "\n|}" if edge[1] else "\n{|", text)
        self.is_disambiguation |= "_" in text and "__DISAMBIG__" in text
        self.text = _replace(text, _tables(text), lambda *_: "\n\n") if "{" in text else text

    def _expand(self, text: str, depth: int) -> str:
        def expand(start: int, end: int) -> str:
            head = text[start + 2 : min(end - 2, start + _MAX_NAME)].partition("|")[0]
            name, render, infobox, disambiguates = templates.kind(head, self._language)
            if render and (name not in templates.ONLY_AS_A_WORD or _is_a_word(text, start)):
                inside = text[start + 2 : end - 2]
                if "{{" in inside:
                    inside = self._expand(inside, depth - 1) if depth else ""
                is_mixed = name in templates.FRACTIONS and text[start - 1 : start].isdigit()
                return " " * is_mixed + render(*templates.arguments(inside))
            if depth == MAX_TEMPLATE_DEPTH:
                self.infobox = self.infobox or infobox
                self.is_disambiguation |= disambiguates
            if name == "pagename":
                return self._title
            return "" if self._language == "en" else self._by_its_shape(name, text, start, end)

        return _replace(text, _templates(text), expand)

    def _by_its_shape(self, name: str, text: str, start: int, end: int) -> str:
        """Guesses from a template's shape, as other editions have too many to list by name."""
        if "\n" in text[start:end]:
            if not self.infobox and len(_FIELD.findall(text, start, end)) >= _FIELDS_OF_A_BOX:
                self.infobox = name if start < _TOP else ""
            return ""
        is_inline = text[start - 1 : start] in (" ", "(") and text.find("{", start + 2, end) < 0
        return templates.guess(text[start + 2 : end - 2]) if is_inline else ""


def _is_a_word(text: str, start: int) -> bool:
    """Returns whether the template at `start` continues a sentence, outside brackets."""
    before = text[max(start - _MAX_NAME, 0) : start]
    follows_a_word = before[-1:] == " " and (before[-2:-1].isalpha() or before[-2:-1] == "]")
    return follows_a_word and before.rfind("(") <= before.rfind(")")


def _strip_opaque_tags(text: str) -> str:
    kept = []
    position = 0
    never_closed = set()
    while opening := _OPAQUE_TAG.search(text, position):
        kept.append(text[position : opening.start()])
        position = opening.end()
        tag = (opening[1] or "").lower()
        if tag == "nowiki":
            kept.append(NOTHING)
        elif tag == "math":
            kept.append(FORMULA)
        if opening[0].endswith("/>"):
            continue
        closing = None if tag in never_closed else _next_edge(tag).search(text, position)
        if closing is None:
            never_closed.add(tag)
            position = _paragraph_end(text, position, len(text))
        elif not closing[0].startswith(("</", "-")):
            position = _paragraph_end(text, position, closing.start())
        else:
            if tag == "nowiki":
                literal = text[position : closing.start()]
                kept.append(_PUNCTUATION.sub(lambda mark: f"&#{ord(mark[0])};", literal))
            position = closing.end()
    return "".join(kept) + text[position:]


@functools.cache
def _next_edge(tag: str) -> re.Pattern[str]:
    return re.compile(rf"<(?i:/{tag}\s*+>|{tag}(?:\s[^<>]*+)?(?<!/)>)" if tag else "-->")


def _templates(text: str) -> _Pairs:
    pairs: _Pairs = {}
    stack = []
    first, *pieces = text.split("{{")
    start = len(first)
    for piece in pieces:
        pairs[start] = 0
        stack.append(start)
        end = 0
        while stack and (end := piece.find("}}", end) + 2) > 1:
            pairs[stack.pop()] = start + 2 + end
        start += 2 + len(piece)
    return pairs


def _tables(text: str) -> _Pairs:
    pairs: _Pairs = {}
    stack = []
    for edge in _TABLE_EDGE.finditer(text):
        if "{" in edge[0]:
            pairs[edge.start()] = 0
            stack.append(edge.start())
        elif stack:
            pairs[stack.pop()] = edge.end()
    return pairs


def _replace(text: str, pairs: _Pairs, replace: Callable[[int, int], str]) -> str:
    """Replaces each outermost pair of marks with `replace(start, end)`.

    Two marks with a heading between them are not a pair: the first counts as never closed.
    """
    kept = []
    position = heading = 0
    for start, end in pairs.items():
        if end > position:
            if heading <= start:  # Otherwise it was already found, and nested marks reuse it.
                heading = text.find("\n==", start, end)
            if start < heading < end:
                end = 0
        if start >= position:
            kept.append(text[position:start])
            if end:
                kept.append(replace(start, end))
            position = end or _paragraph_end(text, start + 2, len(text))
        elif end > position:  # A pair that starts in a removed paragraph may end after it.
            position = end
    kept.append(text[position:])
    return "".join(kept)


def _paragraph_end(text: str, start: int, limit: int) -> int:
    end = _PARAGRAPH_END.search(text, start, limit)
    return end.start() if end else limit
