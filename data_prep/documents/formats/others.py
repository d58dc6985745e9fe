"""Reads plain text, EPUB, OpenDocument, and with the extra `formats` also slides."""

import importlib
import posixpath
import urllib.parse
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any

from data_prep.common import lines
from data_prep.documents import doubts, sentences
from data_prep.documents.document import Block
from data_prep.documents.formats import html, packages
from data_prep.documents.skipping import NotReadError

PARAGRAPH_CHARACTERS = 1_000_000  # a longer paragraph of plain text is read in several parts

_ODF_TAGS = {"p": "p", "list": "ul", "list-item": "li", "table": "table", "table-row": "tr"}
_ODF_TAGS |= {"table-header-rows": "thead"}
_ODF_TEXTS = {"s": " ", "tab": " ", "line-break": "<br>", "image": "<img>", "object": "<img>"}
_ODF_UNSEEN = """annotation tracked-changes note-citation covered-table-cell table-of-content desc
    title hidden-text ruby-text""".split()  # noqa: SIM905


def plain(path: Path) -> tuple[str, Iterator[Block]]:
    def paragraphs() -> Iterator[Block]:
        held: list[str] = []
        size = 0
        for _, line in lines.numbered(path):
            line = line.strip()
            is_end = not line and held and not sentences.BREAKS_OFF.search(held[-1][-9:])
            if held and (is_end or size > PARAGRAPH_CHARACTERS):
                yield Block("\n".join(held))
                held, size = [], 0
            if line:
                held.append(line)
                size += len(line)
        yield from [Block("\n".join(held))] * bool(held)

    return "", paragraphs()


def epub(path: Path) -> tuple[str, list[Block]]:
    from w3lib.encoding import html_to_unicode

    with packages.opened(path) as book:
        name = packages.xml(book, "META-INF/container.xml").find(".//{*}rootfile").get("full-path")
        listing, found = packages.xml(book, name), []
        items = {each.get("id"): each for each in listing.iter("{*}item")}
        sheets = [each for each in book.namelist() if each.endswith(".css")]
        for item in (items[each.get("idref")] for each in listing.iter("{*}itemref")):
            if "nav" not in item.get("properties", "").split():
                href = urllib.parse.unquote(item.get("href"))
                file = posixpath.normpath(posixpath.join(posixpath.dirname(name), href))
                page = html.of_xhtml(html_to_unicode(None, book.read(file))[1])
                own = b"".join(book.read(x) for x in sheets if posixpath.basename(x) in page[:5000])
                found += html.blocks(f"<style>{own.decode(errors='replace')}</style>{page}")
    return listing.findtext(".//{*}title") or "", found


def open_document(path: Path) -> tuple[str, list[Block]]:
    """Notes and text boxes follow the text, and so cut no sentence."""

    def values(element: Any) -> dict[str, str]:
        return {name.rpartition("}")[2]: value for name, value in element.items()}

    def convert(element: Any) -> str:
        name, own = str(element.tag).rpartition("}")[2], values(element)
        look = own | styles.get(own.get("style-name"), {})
        is_struck = look.get("text-line-through-style", "none") != "none"
        if name in _ODF_TEXTS or name in _ODF_UNSEEN or is_struck or look.get("display") == "none":
            return _ODF_TEXTS.get(name, "<td>" * (name == "table-cell"))
        inner = [convert(each) + escape(each.tail or "") for each in element]
        text = "".join([escape(element.text or ""), *inner])
        if name in ("note-body", "text-box"):
            notes.append(text)
            return ""
        text = _styled(text, look.get("text-position", "0"), look.get("font-name"))
        text = f"<b>{text}</b>" if name == "p" and look.get("font-weight") == "bold" else text
        if name == "table-cell":
            wide, high = (int(own.get(f"number-{x}-spanned", 1)) for x in ("columns", "rows"))
            times = min(int(own.get("number-columns-repeated", 1)), 50)
            return f"<td colspan={wide} rowspan={high}>{text}</td>" * times
        tag = f"h{own.get('outline-level', 1)}" if name == "h" else _ODF_TAGS.get(name)
        return f"<{tag}>{text}</{tag}>" if tag else text

    styles, notes = dict[str | None, dict[str, str]](), list[str]()
    with packages.opened(path) as package:
        names = ["styles.xml"] * ("styles.xml" in package.namelist()) + ["content.xml"]
        parts = [packages.xml(package, each) for each in names]
    for style in (each for part in parts for each in part.iter("{*}style")):
        own = {k: v for each in style.iter("{*}text-properties") for k, v in values(each).items()}
        styles[values(style)["name"]] = styles.get(values(style).get("parent-style-name"), {}) | own
    return "", html.blocks(convert(parts[-1].find("{*}body")) + "".join(notes))


def _styled(text: str, shift: str, font: str | None) -> str:
    """`shift` is a number that raises the text, or the word `super` or `sub`."""
    text = f"<font face=Symbol>{text}</font>" if font == "Symbol" else text
    tag = "sub" if shift.startswith(("-", "sub")) else "sup"
    return text if shift.startswith("0") else f"<{tag}>{text}</{tag}>"


def slides(path: Path) -> tuple[str, list[Block]]:
    """Hidden slides and the speaker's notes are left out."""
    library = extra("pptx")
    with packages.opened(path):
        every = library.Presentation(str(path)).slides
        shown = (each for each in every if each.element.get("show") not in ("0", "false"))
        return "", html.blocks("".join(_shapes(each.shapes) for each in shown))


def _shapes(shapes: Any) -> str:
    parts = []
    for choice in shapes._element.findall("{*}AlternateContent/{*}Choice"):  # shapes with equations
        shapes._element.extend(choice)
    shown = (
        each for each in shapes if not each.element.xpath("*/p:cNvPr[@hidden=1 or @hidden='true']")
    )
    for shape in sorted(shown, key=lambda x: () if x.is_placeholder else (x.top or 0, x.left or 0)):
        role = str(shape.placeholder_format.type) if shape.is_placeholder else ""
        if hasattr(shape, "shapes"):
            parts.append(_shapes(shape.shapes))
        elif getattr(shape, "has_table", False):
            parts.append("<table>")
            for number, row in enumerate(shape.table.rows):
                tag = "th" if shape.table.first_row and not number else "td"
                parts.append("<tr>")
                for cell in (each for each in row.cells if not each.is_spanned):
                    start = f"<{tag} colspan={cell.span_width} rowspan={cell.span_height}>"
                    parts.append(start + _frame(cell.text_frame))
            parts.append("</table>")
        elif shape.element.tag.endswith("graphicFrame"):  # a chart, SmartArt or an embedded file
            parts.append(f"<p>{doubts.UNREAD}</p>")
        elif shape.has_text_frame and not role.startswith(("SLIDE_NUMBER", "FOOTER", "DATE")):
            tag = "h2" if role.startswith(("TITLE", "CENTER_TITLE")) else "ul" if role else "div"
            parts.append(f"<{tag}>{_frame(shape.text_frame)}</{tag}>")
    return "".join(parts)


def _frame(frame: Any) -> str:
    def run(element: Any) -> str:
        name, style = element.tag.rpartition("}")[2], element.find("{*}rPr")
        text = escape(element.findtext("{*}t") or "")
        if name not in ("r", "fld") or style is None:
            is_formula = name in ("m", "AlternateContent")
            return doubts.FORMULA if is_formula else "<br>" if name == "br" else text
        font = next((each.get("typeface") for each in style.iter("{*}latin")), None)
        text = _styled(text, style.get("baseline", "0"), font)
        return text * (style.get("strike", "noStrike") == "noStrike")

    return "".join(
        f"{'<ul>' * each.level}<div>{''.join(map(run, each._p))}</div>{'</ul>' * each.level}"
        for each in frame.paragraphs
    )


def extra(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        cure = 'install the extra `formats`: pip install ".[formats]"'
        raise NotReadError("a kind of file that needs an extra", cure) from None
