"""Removes the largest elements of wikitext: references, templates and tables.

Each step is one scan. An element that is never closed removes only the rest of its paragraph.
"""

import functools
import re
from collections.abc import Callable

from data_prep.wikipedia.wikitext import gaps, tags
from data_prep.wikipedia.wikitext.marks import FORMULA, GAP, GAP_END, REMOVED, UNKNOWN
from data_prep.wikipedia.wikitext.templates import arguments, catalog, silent
from data_prep.wikipedia.wikitext.templates.catalog import Kind, Role

MAX_TEMPLATE_DEPTH = 8
# Separates words as <nowiki/> does, and disappears when character references are decoded.
NOTHING = "&#1;"

_MAX_NAME = 100
_MAX_BRACKET = 400
_PLAIN_REFERENCE = re.compile(r"<ref(?: [^<>]*+)?(?:(?<=/)>|>[^<]*+</ref>)")
_OPAQUE_TAG = re.compile(
    r"<(?:!--|(?i:(ref|references|math|chem|ce|gallery|imagemap|timeline|score|graph|hiero|mapframe"
    r"|maplink|source|syntaxhighlight|pre|nowiki|includeonly|inputbox|categorytree|dynamicpagelist"
    r"|templatedata|indicator|script|style|s|del|strike|rt|rp))(?=[\s/>])[^<>]*+>)"
)
# What these show may be a word of the sentence. Without its line, struck text would be false.
_TAGS_WITH_WORDS = re.compile(
    r"chem|ce|hiero|score|maplink|source|syntaxhighlight|pre|s|del|strike"
)
_SHORT_FORMULA = re.compile(r"\s*+(-?[A-Za-z0-9]++(?:[.,][0-9]++)?)\s*+")
_LEFT_BY_TAG = {"nowiki": NOTHING, "math": FORMULA + REMOVED} | dict.fromkeys(
    ("gallery", "imagemap", "timeline", "graph", "mapframe"), " "
)
_ONLY_IN_THE_TITLE = re.compile(r"\|\s*+display\s*+=\s*+t(?:itle)?\s*+[|}]")
_PARAMETER = re.compile(r"\{\{\{[^{}|]*+(?:\|([^{}]*+))?\}\}\}")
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
        self.causes: list[str] = []  # The template or tag that left each gap.
        self._title = title
        self._language = language
        text = _strip_opaque_tags(_PLAIN_REFERENCE.sub("", wikitext), self._gap)
        converted = str if language == "en" else tags.without_conversions
        text = self._expand(
            _PARAMETER.sub(self._default, "\n" + converted(text)), MAX_TEMPLATE_DEPTH
        )
        text = gaps.without_boxes(converted(text))
        text = _HTML_TABLE_EDGE.sub(lambda edge: "\n|}" if edge[1] else "\n{|", text)
        self.is_disambiguation |= "_" in text and "__DISAMBIG__" in text
        self.text = (
            _replace(text, _tables(text), lambda _, end: "\n\n" if end else "")
            if "{" in text
            else text
        )

    def _gap(self, cause: str) -> str:
        self.causes.append(cause)
        return f"{GAP}{len(self.causes) - 1}{GAP_END}"

    def _default(self, parameter: re.Match[str]) -> str:
        return self._gap("{{{") if parameter[1] is None else parameter[1]

    def _expand(self, text: str, depth: int) -> str:
        def expand(start: int, end: int) -> str:
            if not end:
                return self._gap("{{")
            head = text[start + 2 : min(end - 2, start + _MAX_NAME)].partition("|")[0]
            kind = catalog.kind(head, self._language)
            if depth == MAX_TEMPLATE_DEPTH:
                self.infobox = self.infobox or kind.infobox
                self.is_disambiguation |= kind.marks_disambiguation
            if kind.render:
                shown = self._rendered(kind, kind.render, text, start, end, depth)
            else:
                shown = "" if kind.role is Role.SILENT else self._unlisted(kind, text, start, end)
            if depth < MAX_TEMPLATE_DEPTH:  # It must not name an argument of the outer template.
                shown = shown.replace("=", "&#61;")
            return self._gap(kind.name) if UNKNOWN in shown else shown

        return _replace(text, _templates(text), expand)

    def _rendered(
        self, kind: Kind, render: arguments.Render, text: str, start: int, end: int, depth: int
    ) -> str:
        if kind.name == "coord":
            if _ONLY_IN_THE_TITLE.search(text, start, end):
                return ""
            if not _is_a_word(text, start):
                return UNKNOWN
        elif kind.name == "ipa":
            is_aside = _is_in_brackets(text, start)
            if _follows(text, start, ("''", "}}") if is_aside else ("'''",)):
                return ""
            if is_aside or (_follows(text, start, ("\n",)) and text[end : end + 1] in "\n"):
                return UNKNOWN
        inside = text[start + 2 : end - 2]
        if "{{" in inside:
            inside = self._expand(inside, depth - 1) if depth else ""
            if inside.endswith("|") and inside.count("|") == 1:  # {{small|{{efn|a note}}}}
                return ""
        shown = render(*arguments.parse(inside))
        if not shown:
            return "" if kind.role is Role.SILENT else UNKNOWN
        return " " * (kind.name in catalog.FRACTIONS and text[start - 1 : start].isdigit()) + shown

    def _unlisted(self, kind: Kind, text: str, start: int, end: int) -> str:
        """Judges a template by its place and shape, as there are too many to list by name."""
        if kind.name == "pagename":
            return self._title
        if kind.role is Role.PRONUNCIATION:
            is_aside = _follows(text, start, ("''", "}}")) or _is_in_brackets(text, start)
            return "" if is_aside else UNKNOWN
        before = text[start - 1 : start]
        if self._language != "en":
            fields = 0 if self.infobox or start > _TOP else len(_FIELD.findall(text, start, end))
            if fields >= _FIELDS_OF_A_BOX:
                self.infobox = kind.name
                return ""
            if before in (" ", "(") and text.find("{", start + 2, end) < 0:
                return catalog.guess(text[start + 2 : end - 2])
        if before == "\n":
            is_box = text.find("\n", start, end) > 0 and not gaps.cuts_a_sentence(
                text, start - 1, end
            )
            return "" if is_box else UNKNOWN
        return "" if silent.looks_like_a_request(text, start, end) else UNKNOWN


def _follows(text: str, start: int, marks: tuple[str, ...]) -> bool:
    return text[max(start - _MAX_NAME, 0) : start].rstrip(" ").endswith(marks)


def _is_in_brackets(text: str, start: int) -> bool:
    line = text[max(start - _MAX_BRACKET, 0) : start].rpartition("\n")[2]
    return line.count("(") > line.count(")")


def _is_a_word(text: str, start: int) -> bool:
    """Returns whether the template at `start` continues a sentence, outside brackets."""
    before = text[max(start - 2, 0) : start]
    follows_a_word = before[-1:] == " " and (before[0].isalpha() or before[0] == "]")
    return follows_a_word and not _is_in_brackets(text, start)


def _strip_opaque_tags(text: str, gap: Callable[[str], str]) -> str:
    kept = []
    position = 0
    never_closed = set()
    while opening := _OPAQUE_TAG.search(text, position):
        kept.append(text[position : opening.start()])
        position = opening.end()
        tag = (opening[1] or "").lower()
        kept.append(
            gap(f"<{tag}>") if _TAGS_WITH_WORDS.fullmatch(tag) else _LEFT_BY_TAG.get(tag, "")
        )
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
            elif tag == "math" and (
                short := _SHORT_FORMULA.fullmatch(text, position, closing.start())
            ):
                kept[-1] = FORMULA + short[1]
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

    Two marks with a heading between them are not a pair: the first counts as never closed,
    and its `end` is 0.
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
            kept.append(replace(start, end))
            position = end or _paragraph_end(text, start + 2, len(text))
        elif end > position:  # A pair that starts in a removed paragraph may end after it.
            position = end
    kept.append(text[position:])
    return "".join(kept)


def _paragraph_end(text: str, start: int, limit: int) -> int:
    end = _PARAGRAPH_END.search(text, start, limit)
    return end.start() if end else limit
