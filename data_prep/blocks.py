"""Removing the bulk of wikitext (references, templates, tables) before a parser sees it.

Each step is one scan. What is never closed costs the rest of its paragraph and no more.
"""

import re
from collections.abc import Callable

from data_prep import templates

MAX_TEMPLATE_DEPTH = 8
# Parts words as <nowiki/> does, and is gone once character references are decoded.
NOTHING = "&#1;"

_OPAQUE_TAG = re.compile(
    r"<(?:!--|(ref|references|math|chem|ce|gallery|imagemap|timeline|score|graph|hiero|mapframe"
    r"|maplink|source|syntaxhighlight|pre|nowiki|includeonly|inputbox|categorytree"
    r"|templatedata|indicator|script|style)(?=[\s/>])[^<>]*>)",
    re.IGNORECASE,
)
_PARAMETER = re.compile(r"\{\{\{[^{}]*\}\}\}")
_TEMPLATE_EDGE = re.compile(r"\{\{|\}\}")
_TABLE_EDGE = re.compile(r"\n[ \t:]*\{\||\n[ \t]*\|\}")
_HTML_TABLE_EDGE = re.compile(r"<(/?)table(?:\s[^<>]*)?>", re.IGNORECASE)
_PARAGRAPH_END = re.compile(r"\n[ \t]*\n|\n=|\Z")
_PUNCTUATION = re.compile(r"[\[\]{}<>|'*#:;=_!]")


def strip(wikitext: str) -> tuple[str, list[str]]:
    """What is left, and the names of the outermost templates."""
    names: list[str] = []
    text = _PARAMETER.sub("", _strip_opaque_tags(wikitext))
    text = _expand_templates(text, names, MAX_TEMPLATE_DEPTH)
    text = _HTML_TABLE_EDGE.sub(lambda edge: "\n|}" if edge[1] else "\n{|", text)
    return _replace_nested("\n" + text, _TABLE_EDGE, lambda table: "\n\n"), names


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
        if opening[0].endswith("/>"):
            continue
        edge = re.compile(rf"(?i)</{tag}\s*>|<{tag}(?:\s[^<>]*)?(?<!/)>" if tag else "-->")
        closing = None if tag in never_closed else edge.search(text, position)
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


def _expand_templates(text: str, names: list[str], depth: int) -> str:
    def expand(inside: str) -> str:
        names.append(templates.name_of(inside))
        render = templates.renderer(names[-1])
        if render is None or depth == 0:
            return ""
        return render(*templates.arguments(_expand_templates(inside, [], depth - 1)))

    return _replace_nested(text, _TEMPLATE_EDGE, expand)


def _replace_nested(text: str, edges: re.Pattern[str], replace: Callable[[str], str]) -> str:
    """Replaces each outermost pair of edges by a function of what lies between them."""
    openings: list[re.Match[str]] = []
    closings: dict[int, re.Match[str]] = {}
    stack = []
    for edge in edges.finditer(text):
        if "{" in edge[0]:
            stack.append(edge.start())
            openings.append(edge)
        elif stack:
            closings[stack.pop()] = edge

    kept = []
    position = 0
    for opening in openings:
        closing = closings.get(opening.start())
        if opening.start() < position:
            # A pair that begins in a lost paragraph may end beyond it.
            position = max(position, closing.end() if closing else 0)
            continue
        kept.append(text[position : opening.start()])
        if closing:
            kept.append(replace(text[opening.end() : closing.start()]))
            position = closing.end()
        else:
            position = _paragraph_end(text, opening.end(), len(text))
    return "".join(kept) + text[position:]


def _paragraph_end(text: str, start: int, limit: int) -> int:
    end = _PARAGRAPH_END.search(text, start, limit)
    return end.start() if end else limit
