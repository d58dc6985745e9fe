"""Reads Markdown as it was typed: `List<Invoice>` and `2*6*9` are text, not markup."""

import functools
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from markdown_it import MarkdownIt, rules_block, rules_inline
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.container import container_plugin

from data_prep.common import lines
from data_prep.documents import doubts
from data_prep.documents.document import Block
from data_prep.documents.formats import html, sites

_FRONT_MATTER = re.compile(r"(?sm)(---|\+\+\+) *\n((?:\s*#[^\n]*)*+\s*[\w\"-]+ *[:=].*?)\n\1 *$")
_FOR_THE_SITE = re.compile(
    r"layout|template|path|slug|permalink|aliases|draft|weight|id|toc|lang|comments"
    r"|.*(url|image|class)|(nav|sidebar|redirect|hide|eleventy|markdownlint).*|cspell|vale|keywords"
)
_FOOTNOTE_MARK = re.compile(r"^\[\^([\w-]+)\]:|\[\^([\w-]+)\]", re.M)
_BOX = re.compile(r"[\s{]*([\w-]*)[\s}\[]*([^\]]*)")
_MOST_PARTS = 600_000  # each takes the parser about 2 kB
_MORE_THAN = re.compile(r">[=\d$€£]")
_TAG = re.compile(r"<(/?)([a-zA-Z][a-zA-Z0-9]*)(?=[\s/>])")
_INLINE = {"a", "abbr", "b", "cite", "code", "del", "em", "i", "ins", "kbd", "mark", "q", "s"}
_INLINE |= {"small", "span", "strike", "strong", "sub", "sup", "u"}
_VOID = {"br", "hr", "img", "wbr"}
_SWALLOWING = {"script", "style", "title", "textarea", "template", "select", "button", "iframe"}


def read(path: Path) -> tuple[str, list[Block]]:
    text, fields = lines.whole(path, html.MAX_BYTES), {}
    if found := _FRONT_MATTER.match(text):
        try:
            is_toml = found[1] == "+++"
            content = tomllib.loads(found[2]) if is_toml else yaml.load(found[2], yaml.BaseLoader)
            fields, text = dict(_fields(content)), text[found.end() :]
        except (tomllib.TOMLDecodeError, yaml.YAMLError):
            pass  # then it is text between two rules
    title = re.sub(r"</?(em|i|b|strong|code|span)>", "", fields.pop("Title", ""))
    top = [Block(title, "heading", 1)] * bool(title)
    top += [Block(f"{name}: {value}", "field") for name, value in fields.items()]
    notes = {name for name, _ in _FOOTNOTE_MARK.findall(text)}
    text = _FOOTNOTE_MARK.sub(lambda mark: mark[0] * ((mark[1] or mark[2]) not in notes), text)
    if text.count("|") + text.count("\n") > _MOST_PARTS:
        raise lines.too_large(path, _MOST_PARTS, "lines and table cells")
    is_mdx = lines.kind(path) == ".mdx"
    text = sites.rewritten(text, is_mdx)
    # Within a component, indentation makes no code.
    return title, top + html.blocks(_parser(not is_mdx and "data-label" not in text).render(text))


def _fields(content: Any, depth: int = 2) -> Iterator[tuple[str, str]]:
    """Yields what front matter says about the document, and not its settings for a site."""
    for name, value in content.items() if isinstance(content, dict) and depth else ():
        values = value if isinstance(value, list) else [value]
        values = [
            x.get("name", "") if isinstance(x, dict) and x is not value else x for x in values
        ]
        texts = [" ".join(str(x).split()) for x in values if not isinstance(x, dict | list | bool)]
        if not _FOR_THE_SITE.fullmatch(name.lower()):
            if text := ", ".join(each for each in texts if each not in ("", "true", "false")):
                yield name.replace("_", " ").capitalize(), sites.TEMPLATE.sub(doubts.MARKUP, text)
            for inner, text in _fields(value, depth - 1):
                yield inner if name == "extra" else f"{name.capitalize()} {inner.lower()}", text


@functools.cache
def _parser(has_indented_code: bool) -> MarkdownIt:
    # Past its limit on nesting, the parser drops text in silence. Python's own limit raises.
    parser = MarkdownIt("commonmark", {"breaks": True, "maxNesting": 10**6})
    parser.enable(["table", "strikethrough"])
    parser.disable([] if has_indented_code else ["code"])
    parser.use(admon_plugin).use(container_plugin, "box", validate=lambda *_: True, render=_box)
    alt = {"alt": ["paragraph", "reference", "blockquote"]}
    parser.block.ruler.at("html_block", _html_block, alt)  # type: ignore[arg-type]
    in_list = {"alt": [*alt["alt"], "list"]}
    parser.block.ruler.at("blockquote", _quotation, in_list)  # type: ignore[arg-type]
    parser.inline.ruler.at("html_inline", _html_inline)
    parser.core.ruler.push("as_typed", _as_typed)
    return parser


def _box(_: Any, tokens: Any, number: int, *rest: Any) -> str:
    """Renders `:::warning[Title]`, `::: warning Title` and `:::{warning} Title`."""
    if tokens[number].nesting < 0:
        return "</div>"
    kind, title = _BOX.match(tokens[number].info).groups()  # type: ignore[union-attr]
    if kind.startswith(
        ("code-", "toctree", "math", "include", "literal", "eval", "only", "figure")
    ):
        return sites.opening(doubts.MARKUP)
    return f"<div>{sites.titled(title.strip() or kind.capitalize())}"


def _quotation(state: Any, first: int, last: int, silent: bool) -> bool:
    """In `>5 mg`, the sign means "more than"."""
    is_sign = _MORE_THAN.match(state.src, state.bMarks[first] + state.tShift[first])
    return not is_sign and rules_block.blockquote(state, first, last, silent)


def _html_block(state: Any, first: int, last: int, silent: bool) -> bool:
    """A tag that would hide what follows it is markup only on a line of its own, or if closed."""
    line = state.src[state.bMarks[first] + state.tShift[first] : state.eMarks[first]].rstrip()
    tag, closed = _TAG.match(line), _closing_tags(state.src)
    if tag and not tag[1] and (name := tag[2].lower()) not in _VOID:
        is_whole = line.endswith(">") or name not in _SWALLOWING
        if name not in closed or not is_whole:
            return False
    is_open_comment = line.startswith(("<!--", "<?")) and "-->" not in closed
    return not is_open_comment and rules_block.html_block(state, first, last, silent)


def _html_inline(state: Any, silent: bool) -> bool:
    tag = _TAG.match(state.src, state.pos)
    name = tag[2].lower() if tag else ""
    is_markup = name in _VOID or (name in _INLINE and name in _closing_tags(state.src))
    is_comment = state.src.startswith("<!--", state.pos)
    return (is_markup or is_comment) and rules_inline.html_inline(state, silent)


@functools.lru_cache(2)
def _closing_tags(text: str) -> set[str]:
    text = re.sub(r"`[^`\n]*`| </s>", "", text)  # there, the tag is itself the subject
    return {name.lower() or end for name, end in re.findall(r"</(\w+)|(-->)", text)}


def _as_typed(state: Any) -> None:
    """Restores the signs in `2*6*9` and `__init__`, and reads the box of a task list."""
    for whole in (each for each in state.tokens if each.children):
        opened, tokens = [], whole.children
        for n, token in enumerate(tokens):
            if token.type in ("em_open", "strong_open"):
                opened.append(n)
            elif token.type in ("em_close", "strong_close"):
                before = tokens[start - 1].content[-1:] if (start := opened.pop()) else ""
                is_name = token.markup == "__" and re.fullmatch("[a-z_]+", tokens[n - 1].content)
                if is_name or re.match(r"[0-9A-Za-z)^]", before):
                    for each in tokens[start], token:
                        each.type, each.content, each.nesting = "text", each.markup, 0
            elif token.type == "softbreak" and "](" in whole.content:  # a link's line looks short
                token.type, token.content = "text", " "
        if tokens[0].type == "text":
            ticked = re.sub(r"^\[[xX]\] ", "", tokens[0].content)
            tokens[0].content = re.sub(r"^\[ \] ", doubts.UNTICKED, ticked)
