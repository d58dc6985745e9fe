"""Rewrites what site generators and note apps add to Markdown, before it is parsed.

A tab or a box becomes a `div` with its label. Whatever stands for text that we cannot know, such as
a template's variable, becomes a doubt.
"""

import re
from collections import Counter
from html import escape
from urllib.parse import unquote

from data_prep.documents import doubts

_CODE = re.compile(
    r"(?ms)^[ \t>]*+(?P<fence>`{3,}+|~{3,}+)(?P<info>[^`\n]*+)$(?P<body>.*?)"
    r"(?:^[ \t>]*+(?P=fence)|\Z)|(?P<role>\{[a-z:]++\})?(?:``[^\n]{1,500}?``|`[^`\n]++`)"
)
_ADMONITION = re.compile(r"\{(note|tip|hint|important|warning|caution|danger|admonition)\}")
_HELD = "\ufddf"  # stands for a piece of code meanwhile
_INSIDE = r"(?:(?!\{[{%]|\n\n)[\s\S]){0,2000}?"
_TEMPLATE = rf"\{{\{{[<%]{_INSIDE}[>%]\}}\}}|\{{%{_INSIDE}%\}}|\{{\{{{_INSIDE}\}}\}}"
TEMPLATE = re.compile(_TEMPLATE)
_COMPONENT = r"</?(?:[A-Z][\w.]*+|aside\b)(?:\s(?:[^<>{}]|\{[^{}]*+\}|\{\{[^{}]*+\}\})*+)?/?>"
_TAG = re.compile(rf"(?m)(?P<indent>^[ \t]*+)?(?P<tag>{_TEMPLATE}|{_COMPONENT})(?P<end>[ \t]*+$)?")
_NAME = re.compile(r"[{<%\s-]*+(/|end)?\s*+([\w.-]*)")
_LABELS = [
    re.compile(r"""\b(?:label|title|name|header|heading|tabName)\s*[=:]\s*(["'])(.*?)\1"""),
    re.compile(r"""\bvalue=(["'])(.*?)\1"""),
    re.compile(r"""^\W+[\w-]+ +(")(.*?)\1"""),
    re.compile(r"^\W+tab +()(\w+)"),
]
# What these enclose may not be shown, or is no prose.
_CONDITIONAL = {"if", "unless", "case", "for", "ifversion", "capture", "comment", "highlight"}
_UNSEEN = re.compile(
    r"(?sm)\{%-? *comment *-?%\}(?:(?!\{%-? *comment).)*?\{%-? *endcomment *-?%\}"
    r"|\{/\*(?:(?!\{/\*).)*?\*/\}|\{%-? *(?:end)?raw *-?%\}"
    r"|^%%(?:(?!%%).)*+%%|(?<!\d)%%[^%\n]*+%% *$"  # Obsidian's comments
    r"| \^(?=\d*[a-z])[a-z0-9]{6}$|^\*\[[^\]\n]++\]:[^\n]*"  # a block's id; an abbreviation
    r"|^\([\w-]++\)=$"  # MyST's anchor
    r"| ?\{:[^{}\n]*+\}| ?\{ ?[#.][a-zA-Z][^{},\n]*+\}(?= *$)|(?<=\))\{ ?[#.][^{},\n]*+\}"
    r"""|^import (?:[\w*{][\w*{},\s]{0,500}? from )?(["'])[^\n"']++\1;?$"""
    r"|^export (?:const \w+ =|(?:default )?function \w*\()[^\n]*(?:\n[^\n]+)*"
)
_UNKNOWN = re.compile(
    r"(?m)(?<!\d)%%[^%\n]*+%%|^ *-+8<-+.*|\{(--|\+\+|~~|>>)[^{}\n]*+\}|\+\+\w++(\+\w++)+\+\+"
    r"|:(material|fontawesome|octicons|simple)-[\w-]++:"
)
_HIGHLIGHT = re.compile(r"(?<![\w=])==(\w[^=\n]{0,500}?)(?<=\S)==(?![\w=])")
_WIKI_LINK = re.compile(r"(!?)\[\[(?![\d ,.]*+\]| )([^\[\]|\n]++)(?:\|([^\[\]\n]*+))?\]\](?![(\[])")
_TAB = re.compile(r'(?m)^([ \t]*+)===[!+]? +(?=".*" *$)')
_CALLOUT = re.compile(r"(?m)^([ \t>]*> *)\[!(\w+)\][+-]? *(.*)")


def rewritten(text: str, is_mdx: bool) -> str:
    code: list[str] = []

    def hold(found: re.Match[str]) -> str:
        if _ADMONITION.match(found["info"] or ""):  # MyST's
            body = re.sub(r"^(\n:[\w-]+:.*)+", "", found["body"])  # without its options
            return f"::::::{found['info']}{_CODE.sub(hold, body)}::::::"
        if found["role"] or (found["info"] or "").startswith("{"):
            return doubts.MARKUP
        code.append(found[0])
        return f"{_HELD}{len(code) - 1}{_HELD}"

    text = _CODE.sub(hold, text.replace(_HELD, doubts.CHARACTER))
    text = re.sub(rf"(\]\(|\]: |(?:href|src)=\")(?:{_TEMPLATE})", r"\1page", text)
    text = _UNKNOWN.sub(doubts.MARKUP, _with_tags(_UNSEEN.sub("", text)))
    if is_mdx:
        text = re.sub(r"(?<!\\)\{[^{}\n]*+\}", doubts.MARKUP, text)
    text = _TAB.sub(r"\1!!! tab ", _WIKI_LINK.sub(_wiki_link, text))
    text = _CALLOUT.sub(_callout, _HIGHLIGHT.sub(r"\1", text))
    return re.sub(rf"{_HELD}(\d+){_HELD}", lambda found: code[int(found[1])], text)


def opening(label: str) -> str:
    return f'<div data-label="{escape(label)}">'


def titled(title: str) -> str:
    """Returns an admonition's title, as MkDocs and Sphinx write it."""
    return f'<p class="admonition-title">{escape(title)}</p>'


def _with_tags(text: str) -> str:
    """A tag on a line of its own opens a box. What a condition encloses is in doubt."""
    named = ((each, _NAME.match(each["tag"])) for each in _TAG.finditer(text))
    tags = [(found, name[1], name[2]) for found, name in named if name]
    paired = {name for _, is_end, name in tags if is_end}
    parts, at, boxes, conditions = list[str](), 0, Counter[str](), 0
    for found, is_end, name in tags:
        tag, indent, before = found["tag"], found["indent"] or "", text[at : found.start()]
        if tag[0] == "<" and name not in paired and not tag.endswith("/>"):
            continue  # such as List<Invoice>
        parts.append(re.sub(r"(?<=\w)\b", doubts.MARKUP, before) if conditions else before)
        is_alone = found["indent"] is not None and found["end"] is not None
        if name in _CONDITIONAL and name in paired:
            conditions = max(0, conditions + (-1 if is_end else 1))
            parts.append(indent + doubts.MARKUP * (not is_alone))
        elif is_end and boxes[name]:
            boxes[name] -= 1
            parts.append(f"\n\n{indent}</div>\n\n")
        elif is_alone and name in paired and not is_end and not tag.endswith("/>"):
            boxes[name] += 1
            labels = (given[2] for each in _LABELS if (given := each.search(tag)))
            parts.append(f"\n{indent}{opening(next(labels, ''))}\n")
        else:
            parts.append(f"\n{indent}{doubts.MARKUP}\n" if is_alone else indent + doubts.MARKUP)
        at = found.end()
    return "".join(parts) + text[at:]


def _wiki_link(found: re.Match[str]) -> str:
    page, _, heading = unquote(found[2]).rstrip("\\").partition("#")
    return doubts.OBJECT if found[1] else found[3] or page or heading


def _callout(found: re.Match[str]) -> str:
    return f"{found[1]}{titled(found[3] or found[2].capitalize())}\n{found[1]}"
