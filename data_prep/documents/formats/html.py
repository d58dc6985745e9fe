"""Turns HTML into blocks of the text that a reader sees. Most other formats pass through it."""

import contextlib
import itertools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace
from selectolax.lexbor import LexborHTMLParser, SelectolaxError

from data_prep.documents import doubts
from data_prep.documents.document import Block
from data_prep.documents.formats import grids, scripts

MAX_BYTES = 50_000_000  # of HTML, or of the markup in any file that becomes HTML

_NEVER_TEXT = r"""head, title, style, noscript, template, datalist, dialog:not([open]), annotation,
    annotation-xml, rt, rp, del, s, strike, sup.reference, .mw-editsection, .headerlink,
    .katex-html, .screen-reader-text, script:not([type^="math/"]), img[aria-hidden=true],
    svg[aria-hidden=true], input[type=hidden], input[type=submit], sup a[href^="#"],
    a[href*="note-ref-"], a[href^="#_Toc"], a[role=doc-noteref], a.footnote-reference,
    span[class=hidden], span[class=d-none], [epub\:type=noteref], span[epub\:type=pagebreak]"""
_OBJECTS = {"img", "svg", "canvas", "video", "audio", "iframe", "object", "embed", "select"}
_OBJECTS |= {"textarea", "meter", "progress"}
_LISTS = {"ul", "ol", "dl", "menu"}
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_CONTAINERS = {"body", "div", "main", "article", "section", "header", "footer", "aside", "nav"}
_CONTAINERS |= {"form", "center", "td", "th", "dialog"}
_BLOCKS = {"p", "pre", "blockquote", "hr", "address", "figure", "figcaption", "details", "summary"}
_BLOCKS |= {"fieldset", "legend", "li", "dt", "dd", "table", "caption", "tr"}
_BLOCKS |= {*_LISTS, *_HEADINGS, *_CONTAINERS}
_PLAIN_MATH = {"math", "semantics", "mrow", "mstyle", "mi", "mn", "mo", "mtext", "mspace"}
_STYLES = {  # What a style does to text, as the element that would do the same.
    "hidden": r"display:none|visibility:hidden",
    "faint": r"(?<![-\w])((opacity|font-size):0(\.0+)?(?![.\d])|left:-\d{4})",
    "symbol": r"font-family:\W?symbol\b",
    "s": r"text-decoration[-\w]*:[^;]*line-through",
    "sup": r"vertical-align:(super|[1-9][.\d]*%)|(?<!-)top:-\.?\d[^;]*em",
    "sub": r"vertical-align:(sub|-[.\d]+%)",
}
_STYLE = re.compile("|".join(f"(?P<{tag}>{form})" for tag, form in _STYLES.items()))
_FOLDED = re.compile("accordion|collaps|answer|faq|tab-?pane|panel|spoiler|region|until-found")
_TABS = {
    "[role=tab]": "[role=tabpanel]",
    ".tabbed-labels > label": ".tabbed-content > .tabbed-block",
    ".sd-tab-label": ".sd-tab-content",
}
_ICON = re.compile(r"\b(?:fa|bi|glyphicon|icon|mdi|ti|ri|octicon)-(?:circle-|square-)?(\w+)")
_ICONS = dict.fromkeys(("check", "checkmark", "tick", "ok"), "✓")
_ICONS |= dict.fromkeys(("times", "xmark", "x", "close", "cross", "remove", "ban"), doubts.UNTICKED)
_BOLD_LEVEL, _BOLD_WORDS = 7, 12  # a short line that is all bold is the lowest heading
_BOLD = re.compile(r"\s*(<(p|span)\b[^>]*>\s*)*<(b|strong)\b")
_MOST_SPANNED, _MOST_RULES = {"colspan": 50, "rowspan": 9999}, 200


class Place(NamedTuple):
    """Where a piece of text stands in the page."""

    kind: Any = "paragraph"
    level: int = 0
    container: Any = None  # the nearest element that groups blocks, such as a div
    is_link: bool = False
    is_folded: bool = False  # it is shown after a click
    zone: str = ""  # the value of `data-zone` on the nearest element that has it
    label: str = ""  # the values of `data-label` on the boxes around it


class Found(NamedTuple):
    block: Block
    place: Place
    link_share: float = 0.0


def parse(markup: str) -> Any:
    """Returns the page's body, without what is never text."""
    page = LexborHTMLParser(markup)
    for style, selector in list(_style_rules(page))[:_MOST_RULES]:
        with contextlib.suppress(SelectolaxError):
            # A block that a style sheet hides is most often a tab, which a script shows.
            spared = {"sup", "sub", *([] if "through" in style else _BLOCKS - {"p"})}
            for node in (each for each in page.css(selector) if each.tag not in spared):
                node.attrs["style"] = f"{node.attributes.get('style') or ''};{style}"
    _label_boxes(page)
    for node in reversed(page.css(_NEVER_TEXT)):  # an element goes before the one that holds it
        node.decompose(recursive=False)
    return page.body or LexborHTMLParser("").body


def _label_boxes(page: Any) -> None:
    """Moves the name of each tab, and the title of each admonition, to its `data-label`."""
    for title in page.css(".admonition-title"):
        text = " ".join(title.text().split())
        if not text.endswith(".") and len(title.parent.text().split()) > len(text.split()):
            title.parent.attrs["data-label"] = text  # or else it is the box's text
            title.decompose()
    for names, panels in _TABS.items():
        tabs, own = page.css(names), page.css(panels)
        by_id = {each.id: each for each in tabs if each.id}
        by_panel = {
            x.attributes["aria-controls"]: x for x in tabs if "aria-controls" in x.attributes
        }
        in_order = (
            _tabs_in_order(page.css(f"{names}, {panels}"), tabs) if len(tabs) == len(own) else {}
        )
        for panel in own:
            tab = by_id.get(panel.attributes.get("aria-labelledby")) or by_panel.get(panel.id)
            if tab := tab or in_order.get(panel.mem_id):
                panel.attrs["data-label"] = " ".join(tab.text().split())
        for tab in reversed(tabs if in_order else ()):
            tab.decompose(recursive=False)


def _tabs_in_order(nodes: list[Any], tabs: list[Any]) -> dict[int, Any]:
    """Gives each panel the next tab of the nearest row of tabs before it. A panel may hold more."""
    are_tabs, waiting, found = {each.mem_id for each in tabs}, list[Any](), dict[int, Any]()
    for is_tab, group in itertools.groupby(nodes, lambda each: each.mem_id in are_tabs):
        if is_tab:
            waiting += reversed(list(group))
        else:
            found |= {panel.mem_id: waiting.pop() for panel in group if waiting}
    return found


def of_xhtml(xhtml: str) -> str:
    """Closes elements such as `<title/>`, which in HTML would stay open and hide the rest."""
    xhtml = re.sub(r"(</?)(?:m|mml|svg):", r"\1", xhtml)
    return re.sub(r"<(?!br\b)([\w:]++)([^<>]*)/>", r"<\1\2></\1>", xhtml)


def _style_rules(page: Any) -> Iterator[tuple[str, str]]:
    for sheet in page.css("style:not([media*=print])"):
        text = re.sub(r"@media[^{}]*+\{(?:[^{}]*+\{[^{}]*+\})*+\s*\}", "", sheet.text())
        for rule in text.split("}"):
            selector, _, declarations = rule.rpartition("{")
            if found := _STYLE.search("".join(declarations.lower().split())):
                yield found[0], selector.rpartition("*/")[2].strip()


def blocks(markup: str) -> list[Block]:
    return [each.block for each in walk(parse(markup))]


def walk(root: Any, start: Place = Place(), tables: bool = True) -> list[Found]:  # noqa: B008
    """Returns the blocks under an element, in order. It takes linear time at any depth."""
    found: list[Found] = []
    pieces: list[tuple[str, Place]] = []
    waiting: list[tuple[Any, Place]] = [(each, start) for each in _children(root)]

    def end_block() -> None:
        found.extend(_joined(pieces))
        pieces.clear()

    while waiting:
        node, place = waiting.pop()
        if node is None:
            end_block()
        elif (tag := node.tag) == "-text":
            text = node.text_content or ""
            text = text if place.kind == "code" else re.sub(r"[ \t\r\n\f]+", " ", text)
            pieces.append((text, place))
        elif node.is_element_node:
            attributes, acts_as = node.attributes, _acts_as(node)
            if acts_as == "hidden" and (place := _when_shown(node, place)) is None:  # type: ignore[assignment]
                continue
            if "data-zone" in attributes:
                place = place._replace(zone=attributes["data-zone"])
            if (label := attributes.get("data-label")) and tag in _BLOCKS - {"td", "th"}:
                place = place._replace(label=", ".join(filter(None, (place.label, label))))
            if acts_as == "s":
                continue
            if tag in _BLOCKS:
                end_block()
                if tag == "table" and tables and (rows := _table(node, place)) is not None:
                    found += rows
                    continue
                waiting.append((None, place))
                place = _inside(node, place)
            elif (text := _inline(node, acts_as, pieces)) is not None:
                pieces.append((text, place))
                continue
            elif tag == "a" and "href" in attributes:
                place = place._replace(is_link=True)
            waiting += ((each, place) for each in _children(node))
    end_block()
    return found


def _acts_as(node: Any) -> str:
    own = node.attributes
    style = f"{own.get('style') or ''};font-family:{own.get('face') or ''}"
    found = _STYLE.search("".join(style.lower().split()))
    role = "hidden" if "hidden" in own else str(found.lastgroup) if found else node.tag
    # A block fades in, or its children set their own size.
    return role if role != "faint" else node.tag if node.tag in _BLOCKS else "hidden"


def _children(node: Any) -> list[Any]:
    return list(node.iter(include_text=True))[::-1]


def _when_shown(node: Any, place: Place) -> Place | None:
    """Hidden text is read if a click unfolds it, or if it is the formula behind a picture."""
    if node.tag not in _BLOCKS:
        return place if node.css_first("math") else None
    if node.attributes.get("data-label"):
        return place._replace(is_folded=True)
    own = node.attributes | {"before": node.parent.attributes.get("class")}
    about = " ".join(own.get(name) or "" for name in ("class", "id", "role", "hidden", "before"))
    before = node.prev
    while before is not None and not before.is_element_node:
        before = before.prev
    is_asked = before is not None and before.tag != "p" and before.text().strip().endswith("?")
    is_folded = _FOLDED.search(about.lower()) or "aria-labelledby" in own or is_asked
    has_button = before is not None and before.css_first("[aria-expanded], [aria-controls]")
    return place._replace(is_folded=True) if is_folded or has_button else None


def _inside(node: Any, place: Place) -> Place:
    if (tag := node.tag) in _HEADINGS:
        return place._replace(kind="heading", level=_HEADINGS[tag])
    if tag == "p" and place.kind == "paragraph" and _is_bold_line(node):
        return place._replace(kind="heading", level=_BOLD_LEVEL)
    if tag in _LISTS or tag == "dd":
        return place._replace(kind="item", level=place.level * (place.kind == "item") + 1)
    if tag in _CONTAINERS and place.kind != "item" and not place.is_folded:
        return place._replace(container=node.mem_id)
    return place._replace(kind="code") if tag == "pre" else place


def _is_bold_line(node: Any) -> bool:
    first, *others = [x for x in _children(node) if x.is_element_node or x.text().strip()] or [node]
    if others or first.tag not in ("b", "strong"):
        return False
    words = first.text().split()
    return 0 < len(words) <= _BOLD_WORDS and words[-1][-1] not in ".!:"


def _inline(node: Any, tag: str, before: list[tuple[str, Place]]) -> str | None:
    """Returns the text of an element that is more than its children's text, or else None."""
    attributes = node.attributes
    if tag in ("sup", "sub"):
        last = next((text for text, _ in reversed(before) if text), "")
        text = "".join(each.block.text for each in walk(node, tables=False))
        left, right = (" " * each.isspace() for each in (node.text()[:1], node.text()[-1:]))
        return left + scripts.written(text, tag == "sup", last[-1:]) + right
    if tag in ("math", "script"):
        return _formula(node) if tag == "math" else doubts.FORMULA
    if tag == "input":
        if attributes.get("type") in ("checkbox", "radio"):
            return " " if "checked" in attributes else doubts.UNTICKED
        return attributes.get("value") or doubts.OBJECT
    if tag == "symbol":
        return "".join(scripts.glyph("Symbol", ord(each)) for each in node.text())
    if tag == "a" and "#" in (attributes.get("href") or "") and (mark := node.css_first("sup")):
        return "" if mark.text().strip() == node.text().strip() else None  # a footnote's mark
    if tag == "time" and not node.text().strip():
        return attributes.get("datetime") or doubts.MARKUP
    if tag in ("i", "span", "svg") and (icons := _ICON.findall(attributes.get("class") or "")):
        for name in (each for each in icons if each in _ICONS and not node.text().strip()):
            return _ICONS[name]
    if tag in _OBJECTS:
        alt = attributes.get("alt") or ""
        return alt if len(alt) == 1 else doubts.OBJECT
    if tag == "button" and "aria-expanded" not in attributes:
        beside = (each for each in (node.prev, node.next) if each is not None)
        is_in_sentence = any((each.text_content or "").strip() for each in beside)
        is_in_sentence |= node.parent.tag == "p" and any(text.strip() for text, _ in before[-3:])
        return None if is_in_sentence or node.text().strip().endswith("?") else ""
    if {"sr-only", "visually-hidden"} & {*(attributes.get("class") or "").split()}:
        return " "
    return "\n" if tag == "br" else None


def _formula(node: Any) -> str:
    """Returns MathML as text if it is one line of symbols, perhaps with exponents or indices."""
    parts = list(node.iter())
    if node.tag in ("msup", "msub") and len(parts) == 2:
        base, script = map(_formula, parts)
        return base + scripts.written(script, node.tag == "msup", base[-1:])
    if node.tag not in _PLAIN_MATH:
        return doubts.FORMULA
    text = "".join(map(_formula, parts)) if parts else node.text().strip("\u2061\u2062 \n\t")
    return text or " " * (node.tag == "mspace")


def _joined(pieces: list[tuple[str, Place]]) -> Iterator[Found]:
    filled = [(len(text.strip()), place) for text, place in pieces if text.strip()]
    if filled:
        # A style that we cannot see may part, raise or hide digits that meet at an element's edge.
        text = re.sub(r"(?<=[0-9])\0+(?=[0-9])", doubts.STRUCK, "\0".join(x for x, _ in pieces))
        place, text = filled[0][1], text.replace("\0", "").replace("\xad", "")
        share = sum(size for size, own in filled if own.is_link) / sum(size for size, _ in filled)
        for paragraph in re.split(r"\n[ \t\xa0]*\n", text):
            rows = (re.sub(r"[ \t]+", " ", line).strip() for line in paragraph.split("\n"))
            if joined := "\n".join(filter(None, rows)):
                yield Found(Block(joined, place.kind, place.level, label=place.label), place, share)


def _table(table: Any, place: Place) -> list[Found] | None:
    """Returns None for a table that only lays out a page."""
    parts = (each for each in table.iter() if _is_shown(each))
    rows = [row for part in parts for row in part.iter() if row.tag == "tr" and _is_shown(row)]
    top = list(rows[0].iter()) if rows else []
    may_lay_out = len(top) < 2 or not all(x.tag == "th" for x in top)
    is_nested = may_lay_out and table.css_first("td table, th table, td h1, td h2")
    if is_nested or table.attributes.get("role") == "presentation":
        return None
    grid, spanning, header_rows, links = list[list[str]](), dict[int, tuple[str, int]](), 0, []
    found: list[Block] = []
    for row in rows:
        cells = [x for x in row.iter() if x.tag in ("td", "th") and _acts_as(x) != "hidden"]
        own = {at: text for at, (text, _) in spanning.items()}  # cells above reach into this row
        spanning = {at: (text, left - 1) for at, (text, left) in spanning.items() if left > 1}
        free = itertools.filterfalse(own.__contains__, itertools.count())
        for cell in cells:
            inner = walk(cell, tables=False) if _is_shown(cell) else []
            if may_lay_out and sum(each.block.kind == "paragraph" for each in inner) > 3:
                return None
            links += [each.link_share for each in inner]
            text = " ".join(each.block.text.replace("\n", " ") for each in inner)
            for at in itertools.islice(free, _span(cell, "colspan")):
                own[at], down = text, _span(cell, "rowspan")
                spanning |= {at: (text, down - 1)} if down > 1 else {}
        texts = [own.get(at, "") for at in range(max(own, default=-1) + 1)]
        if len(grid) > header_rows and cells[1:] and all(each.tag == "th" for each in cells):
            found += grids.rows_below_titles(grid, header_rows)  # another header follows
            grid, header_rows = [], 0
        is_header = row.parent.tag == "thead" or all(map(_is_heading, cells))
        if any(texts):
            is_across = len(cells) == len({*texts}) == 1
            header_rows += is_header and header_rows == len(grid) and not (is_across and grid)
            grid.append(texts[:1] if is_across else texts)
    if not found and all(len(texts) == 1 for texts in grid):
        return None
    captions = [x for caption in table.css("caption") for x in walk(caption, place, tables=False)]
    share = sum(links) / max(len(links), 1)
    found += grids.rows_below_titles(grid, header_rows)
    return captions + [Found(replace(x, label=place.label), place, share) for x in found]


def _is_shown(node: Any) -> bool:
    return node.is_element_node and _acts_as(node) not in ("hidden", "s")


def _is_heading(cell: Any) -> bool:
    return cell.tag == "th" or not cell.text().strip() or bool(_BOLD.match(cell.inner_html))


def _span(cell: Any, name: str) -> int:
    value = (cell.attributes.get(name) or "").strip()
    return min(max(int(value[:4]), 1), _MOST_SPANNED[name]) if value.isdecimal() else 1
