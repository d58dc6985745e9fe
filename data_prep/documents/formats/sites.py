"""Rewrites what site generators and note apps add to Markdown, before it is parsed.

A tab or a box becomes a `div` with its label. Whatever stands for text that we cannot know, such as
a template's variable, becomes a doubt.
"""

import re
from html import escape
from urllib.parse import unquote

from data_prep.documents import doubts

_CODE = re.compile(
    r"(?ms)^[ \t>]*+(?P<fence>`{3,}+|~{3,}+)(?!\{)[^`\n]*+$.*?(?:^[ \t>]*+(?P=fence)|\Z)"
    r"|``[^\n]{1,500}?``|`[^`\n]++`"
)
_HELD = "\ufddf"  # stands for a piece of code meanwhile
_INSIDE = r"(?:(?!\{[{%]|\n\n)[\s\S]){0,2000}?"
_TEMPLATE = rf"\{{\{{[<%]{_INSIDE}[>%]\}}\}}|\{{%{_INSIDE}%\}}|\{{\{{{_INSIDE}\}}\}}"
TEMPLATE = re.compile(_TEMPLATE)
_COMPONENT = r"</?(?:[A-Z][\w.]*+|aside\b)(?:\s(?:[^<>{}]|\{[^{}]*+\}|\{\{[^{}]*+\}\})*+)?/?>"
_TAG = re.compile(rf"(?m)(?P<indent>^[ \t]*+)?(?P<tag>{_TEMPLATE}|{_COMPONENT})(?P<end>[ \t]*+$)?")
_NAME = re.compile(r"[{<%\s-]*+(/|end)?\s*+([\w.-]*)")
_LABEL = re.compile(
    r"""\b(?:label|title|name|header|heading|tabName)\s*[=:]\s*(["'])(.*?)\1"""
    r"""|^\W+[\w-]+ +(")(.*?)\3"""
)
_CONDITIONAL = {"if", "unless", "case", "for", "ifversion", "capture"}
_COMMENT = re.compile(
    r"(?s)\{%-? *comment *-?%\}(?:(?!\{%-? *comment).)*?\{%-? *endcomment *-?%\}"
    r"|\{/\*(?:(?!\{/\*).)*?\*/\}|(?<!\S)%%(?:(?!%%).)*%%(?!\S)|\{%-? *(?:end)?raw *-?%\}"
)
_ATTRIBUTES = re.compile(r"(?m) ?\{(?::| ?[#.][a-zA-Z])[^{}\n]*+\}| \^[a-z0-9-]{6}$")
_SCRIPT = re.compile(
    r"""(?m)^(?:import [^\n]*['"];?$|import \{[^{}]*+\} from .*"""
    r"|export (?:const|default|function) .*(?:\n.+)*)"
)
_WIKI_LINK = re.compile(
    r"(!?)\[\[([^\[\]|\n]*[^\W\d][^\[\]|\n]*?)(?:\\?\|([^\[\]\n]*+))?\]\](?![(\[])"
)
_TAB = re.compile(r'(?m)^([ \t]*+)===[!+]? +(?=".*" *$)')
_CALLOUT = re.compile(r"(?m)^([ \t>]*> *)\[!(\w+)\][+-]? *(.*)")
_DIRECTIVE = re.compile(r"(?ms)^(`{3,}+)\{(.*?)^\1 *$")  # MyST's, in the fence of code


def rewritten(text: str, is_mdx: bool) -> str:
    code: list[str] = []

    def hold(found: re.Match[str]) -> str:
        code.append(found[0])
        return f"{_HELD}{len(code) - 1}{_HELD}"

    text = _DIRECTIVE.sub(r"::::::{\2::::::", text.replace(_HELD, doubts.CHARACTER))
    text = _SCRIPT.sub("", _COMMENT.sub("", _CODE.sub(hold, text)))
    text = re.sub(rf"(\]\(|\]: |(?:href|src)=\")(?:{_TEMPLATE})", r"\1page", text)
    text = _ATTRIBUTES.sub("", _with_tags(text))
    if is_mdx:
        text = re.sub(r"(?<!\\)\{[^{}\n]*+\}", doubts.MARKUP, text)
    text = _TAB.sub(r"\1!!! tab ", _WIKI_LINK.sub(_wiki_link, text))
    text = _CALLOUT.sub(_callout, text)
    return re.sub(rf"{_HELD}(\d+){_HELD}", lambda found: code[int(found[1])], text)


def opening(label: str) -> str:
    return f'<div data-label="{escape(label)}">'


def _with_tags(text: str) -> str:
    """A pair of tags on lines of their own is a box. What a condition encloses is in doubt."""
    tags = [(x, *_NAME.match(x["tag"]).groups()) for x in _TAG.finditer(text)]  # type: ignore[union-attr]
    paired = {name for _, is_end, name in tags if is_end}
    parts, at = list[str](), 0
    for found, is_end, name in tags:
        tag, indent = found["tag"], found["indent"]
        is_alone = indent is not None and found["end"] is not None
        if tag[0] == "<" and name not in paired and not tag.endswith("/>"):
            continue  # such as List<Invoice>
        if is_alone and name in paired and not tag.endswith("/>"):
            given = _LABEL.search(tag)
            label = (given[2] or given[4] or "") if given else ""
            start = opening(doubts.MARKUP if name in _CONDITIONAL else label)
            own = f"\n{indent}{'</div>' if is_end else start}\n"
        elif is_alone:
            own = f"\n{indent}{doubts.MARKUP}\n"
        else:
            own = (indent or "") + doubts.MARKUP + (found["end"] or "")
        parts += text[at : found.start()], own
        at = found.end()
    return "".join(parts) + text[at:]


def _wiki_link(found: re.Match[str]) -> str:
    page, _, heading = unquote(found[2]).rstrip("\\").partition("#")
    return doubts.OBJECT if found[1] else found[3] or page.rpartition("/")[2] or heading


def _callout(found: re.Match[str]) -> str:
    title = escape(found[3] or found[2].capitalize())
    return f'{found[1]}<p class="admonition-title">{title}</p>\n{found[1]}'
