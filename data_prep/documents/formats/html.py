"""Turns HTML into blocks of the text that a reader sees. Most other formats pass through it."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from selectolax.lexbor import LexborHTMLParser, SelectolaxError

from data_prep.documents import doubts
from data_prep.documents.document import Block
from data_prep.documents.formats import grids, scripts

MAX_BYTES = 50_000_000  # of HTML, or of the markup in any file that becomes HTML

_NEVER_TEXT = """head, title, style, noscript, template, textarea, datalist, dialog:not([open]),
    annotation, annotation-xml, rt, rp, del, s, strike, sup.reference, .mw-editsection, .headerlink,
    .katex-html, .screen-reader-text, script:not([type^="math/"]), img[aria-hidden=true],
    svg[aria-hidden=true], img[alt=""], input[type=hidden], sup a[href^="#"], a[href^="#"] sup,
    a[href*="note-ref-"], a[href^="#_Toc"], a[role=doc-noteref], a.footnote-reference"""
_OBJECTS = {"img", "svg", "canvas", "video", "audio", "iframe", "object", "embed", "select"}
_LISTS = {"ul", "ol", "dl", "menu"}
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_CONTAINERS = {"body", "div", "main", "article", "section", "header", "footer", "aside", "nav"}
_CONTAINERS |= {"form", "center", "td", "th", "dialog"}
_BLOCKS = {"p", "pre", "blockquote", "hr", "address", "figure", "figcaption", "details", "summary"}
_BLOCKS |= {"fieldset", "legend", "li", "dt", "dd", "table", "caption", "tr"}
_BLOCKS |= {*_LISTS, *_HEADINGS, *_CONTAINERS}
_PLAIN_MATH = {"math", "semantics", "mrow", "mstyle", "mi", "mn", "mo", "mtext", "mspace"}
_STYLES = {  # What a style does to text, as the element that would do the same.
    "hidden": r"display:none|visibility:hidden|(?<![-\w])(opacity|font-size):0(\.0+)?(?![.\d])",
    "s": r"text-decoration[-\w]*:[^;]*line-through",
    "sup": r"vertical-align:(super|[1-9][.\d]*%)|top:-\.?\d[^;]*em",
    "sub": r"vertical-align:(sub|-[.\d]+%)",
}
_STYLE = re.compile("|".join(f"(?P<{tag}>{form})" for tag, form in _STYLES.items()))
_FOLDED = re.compile("accordion|collaps|answer|faq|tab-?pane|panel|spoiler|region|until-found")
_BOLD = re.compile(r"\s*(<(p|span)\b[^>]*>\s*)*<(b|strong)\b")
_MOST_SPANNED, _MOST_RULES = 50, 200


class Place(NamedTuple):
    """Where a piece of text stands in the page."""

    kind: Any = "paragraph"
    level: int = 0
    container: Any = None  # the nearest element that groups blocks, such as a div
    is_link: bool = False
    is_folded: bool = False  # it is shown after a click
    zone: str = ""  # the value of `data-zone` on the nearest element that has it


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
            for node in (each for each in page.css(selector) if each.tag not in _BLOCKS):
                node.attrs["style"] = f"{node.attributes.get('style') or ''};{style}"
    for node in reversed(page.css(_NEVER_TEXT)):  # an element goes before the one that holds it
        node.decompose(recursive=False)
    return page.body or LexborHTMLParser("").body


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
            pieces.append(
                (text if place.kind == "code" else re.sub(r"[ \t\r\n\f]+", " ", text), place)
            )
        elif node.is_element_node:
            attributes = node.attributes
            style = _STYLE.search("".join((attributes.get("style") or "").lower().split()))
            acts_as = style.lastgroup if style else "hidden" if "hidden" in attributes else tag
            if acts_as == "hidden" and (place := _when_shown(node, place)) is None:  # type: ignore[assignment]
                continue
            if "data-zone" in attributes:
                place = place._replace(zone=attributes["data-zone"])
            if acts_as == "s":
                continue
            if tag in _BLOCKS:
                end_block()
                if tag == "table" and tables and (rows := _table(node, place)) is not None:
                    found += rows
                    continue
                waiting.append((None, place))
                place = _inside(node, place)
            elif (text := _inline(node, str(acts_as), pieces)) is not None:
                pieces.append((text, place))
                continue
            elif tag == "a" and "href" in attributes:
                place = place._replace(is_link=True)
            waiting += ((each, place) for each in _children(node))
    end_block()
    return found


def _children(node: Any) -> list[Any]:
    return list(node.iter(include_text=True))[::-1]


def _when_shown(node: Any, place: Place) -> Place | None:
    """Hidden text is read if a click unfolds it, or if it is the formula behind a picture."""
    if node.tag not in _BLOCKS:
        return place if node.css_first("math") else None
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
    if tag in _LISTS or tag == "dd":
        return place._replace(kind="item", level=place.level * (place.kind == "item") + 1)
    if tag in _CONTAINERS and place.kind != "item" and not place.is_folded:
        return place._replace(container=node.mem_id)
    return place._replace(kind="code") if tag == "pre" else place


def _inline(node: Any, tag: str, before: list[tuple[str, Place]]) -> str | None:
    """Returns the text of an element that is more than its children's text, or else None."""
    attributes = node.attributes
    if tag in ("sup", "sub"):
        last = next((text for text, _ in reversed(before) if text), "")
        text = "".join(each.block.text for each in walk(node, tables=False))
        spaces = re.fullmatch(r"(?s)(\s?).*?(\s?)", node.text()).groups()  # type: ignore[union-attr]
        return (
            " " * bool(spaces[0])
            + scripts.written(text, tag == "sup", last[-1:])
            + " " * bool(spaces[1])
        )
    if tag in ("math", "script"):
        return _formula(node) if tag == "math" else doubts.FORMULA
    if tag == "input":
        if attributes.get("type") in ("checkbox", "radio"):
            return " " if "checked" in attributes else doubts.UNTICKED
        return (
            attributes.get("value") or ""
            if attributes.get("type") in (None, "text", "number")
            else ""
        )
    if tag in _OBJECTS:
        alt = attributes.get("alt") or ""
        return alt if len(alt) == 1 else doubts.OBJECT
    if tag == "button" and "aria-expanded" not in attributes:
        beside = (each for each in (node.prev, node.next) if each is not None)
        is_in_sentence = any((each.text_content or "").strip() for each in beside)
        return None if is_in_sentence or node.text().strip().endswith("?") else ""
    if "sr-only" in (attributes.get("class") or ""):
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
    return "".join(map(_formula, parts)) if parts else node.text().strip("\u2061\u2062 \n\t")


def _joined(pieces: list[tuple[str, Place]]) -> Iterator[Found]:
    filled = [(len(text.strip()), place) for text, place in pieces if text.strip()]
    if filled:
        place, text = filled[0][1], "".join(text for text, _ in pieces).replace("\xad", "")
        share = sum(size for size, own in filled if own.is_link) / sum(size for size, _ in filled)
        for paragraph in re.split(r"\n[ \t\xa0]*\n", text):
            rows = (re.sub(r"[ \t]+", " ", line).strip() for line in paragraph.split("\n"))
            if joined := "\n".join(filter(None, rows)):
                yield Found(Block(joined, place.kind, place.level), place, share)


def _table(table: Any, place: Place) -> list[Found] | None:
    """Returns None for a table that only lays out a page."""
    if (
        table.css_first("td table, th table, td h1, td h2")
        or table.attributes.get("role") == "presentation"
    ):
        return None
    grid, spanning, header_rows, links = list[list[str]](), dict[int, tuple[str, int]](), 0, []
    for row in (each for each in table.css("tr") if not _is_hidden(each)):
        texts: list[str] = []
        cells = [each for each in row.iter() if each.tag in ("td", "th")]
        for cell in [*cells, None]:
            while len(texts) in spanning:  # a cell above reaches into this row
                text, left = spanning.pop(len(texts))
                spanning |= {len(texts): (text, left - 1)} if left > 1 else {}
                texts.append(text)
            if cell is not None:
                inner = [] if _is_hidden(cell) else walk(cell, tables=False)
                if sum(each.block.kind == "paragraph" for each in inner) > 3:
                    return None
                links += [each.link_share for each in inner]
                text = " ".join(each.block.text.replace("\n", " ") for each in inner)
                across, down = (_span(cell, name) for name in ("colspan", "rowspan"))
                spanning |= {len(texts) + n: (text, down - 1) for n in range(across) if down > 1}
                texts += [text] * across
        is_header = row.parent.tag == "thead" or all(map(_is_heading, cells))
        if any(texts):
            header_rows += is_header and header_rows == len(grid)
            grid.append(texts)
    if all(len(texts) == 1 for texts in grid):
        return None
    captions = [x for caption in table.css("caption") for x in walk(caption, place, tables=False)]
    share = sum(links) / max(len(links), 1)
    return captions + [Found(x, place, share) for x in grids.rows_below_titles(grid, header_rows)]


def _is_hidden(node: Any) -> bool:
    style = _STYLE.search("".join((node.attributes.get("style") or "").lower().split()))
    return "hidden" in node.attributes or bool(style and style.lastgroup in ("hidden", "s"))


def _is_heading(cell: Any) -> bool:
    return cell.tag == "th" or not cell.text().strip() or bool(_BOLD.match(cell.inner_html))


def _span(cell: Any, name: str) -> int:
    value = (cell.attributes.get(name) or "").strip()
    return min(max(int(value[:4]), 1), _MOST_SPANNED) if value.isdecimal() else 1
