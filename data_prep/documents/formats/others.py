"""Reads plain text, EPUB, and with the extra `formats` also slides, OpenDocument and reST."""

import importlib
import posixpath
import re
import urllib.parse
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any

from data_prep.common import lines
from data_prep.documents import doubts
from data_prep.documents.document import Block
from data_prep.documents.formats import html, packages
from data_prep.documents.skipping import NotReadError

PARAGRAPH_CHARACTERS = 1_000_000  # a longer paragraph of plain text is read in several parts


def plain(path: Path) -> tuple[str, Iterator[Block]]:
    def paragraphs() -> Iterator[Block]:
        held: list[str] = []
        size = 0
        for _, line in lines.numbered(path):
            line = line.strip()
            if held and (not line or size > PARAGRAPH_CHARACTERS):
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
        if "META-INF/rights.xml" in book.namelist():
            raise NotReadError("encrypted", "use a copy without DRM")
        name = packages.xml(book, "META-INF/container.xml").find(".//{*}rootfile").get("full-path")
        listing, found = packages.xml(book, name), []
        items = {each.get("id"): each for each in listing.iter("{*}item")}
        for item in (items[each.get("idref")] for each in listing.iter("{*}itemref")):
            if "nav" not in item.get("properties", "").split():
                href = urllib.parse.unquote(item.get("href"))
                file = posixpath.normpath(posixpath.join(posixpath.dirname(name), href))
                found += html.blocks(_as_html(html_to_unicode(None, book.read(file))[1]))
    return listing.findtext(".//{*}title") or "", found


def open_document(path: Path) -> tuple[str, list[Block]]:
    converter = _extra("odf.odf2xhtml").ODF2XHTML(generate_css=True, embedable=False)
    with packages.opened(path):
        converter.load(str(path))
    return "", html.blocks(_as_html(converter.xhtml()))


def restructured_text(path: Path) -> tuple[str, list[Block]]:
    """It includes no other file. Sphinx's roles are read as text, and its directives skipped."""
    settings = {"file_insertion_enabled": False, "raw_enabled": False, "_disable_config": True}
    settings |= {"report_level": 5, "halt_level": 5, "syntax_highlight": "none"}  # type: ignore[dict-item]
    text = lines.whole(path, html.MAX_BYTES)
    text = re.sub(r"(?<!\w):(?!su[bp]|math)[\w:-]+:`~?([^`<]+?)(\s*<[^`]*>)?`", r"``\1``", text)
    parts = _extra("docutils.core").publish_parts(text, writer="html5", settings_overrides=settings)
    return "", html.blocks(parts["html_body"])


def slides(path: Path) -> tuple[str, list[Block]]:
    """Hidden slides and the speaker's notes are left out."""
    library = _extra("pptx")
    with packages.opened(path):
        shown = (x for x in library.Presentation(str(path)).slides if x.element.get("show") != "0")
        return "", html.blocks("".join(_shapes(each.shapes) for each in shown))


def _shapes(shapes: Any) -> str:
    parts = []
    for shape in sorted(shapes, key=lambda each: (each.top or 0, each.left or 0)):
        role = str(shape.placeholder_format.type) if shape.is_placeholder else ""
        if hasattr(shape, "shapes"):
            parts.append(_shapes(shape.shapes))
        elif getattr(shape, "has_table", False):
            rows = []
            for number, row in enumerate(shape.table.rows):
                tag = "th" if shape.table.first_row and not number else "td"
                own = (each for each in row.cells if not each.is_spanned)
                spans = "<{} colspan={} rowspan={}>{}"
                rows += [
                    "<tr>",
                    *(
                        spans.format(tag, x.span_width, x.span_height, _frame(x.text_frame))
                        for x in own
                    ),
                ]
            parts.append(f"<table>{''.join(rows)}</table>")
        elif shape.has_text_frame and not role.startswith(("SLIDE_NUMBER", "FOOTER", "DATE")):
            tag = "h2" if role.startswith(("TITLE", "CENTER_TITLE")) else "ul" if role else "div"
            parts.append(f"<{tag}>{_frame(shape.text_frame)}</{tag}>")
    return "".join(parts)


def _frame(frame: Any) -> str:
    def run(element: Any) -> str:
        name, style = element.tag.rpartition("}")[2], element.find("{*}rPr")
        text = escape(element.findtext("{*}t") or "")
        if name not in ("r", "fld") or style is None:
            return {"br": "<br>", "m": doubts.FORMULA, "AlternateContent": doubts.FORMULA}.get(
                name, text
            )
        shift = style.get("baseline", "0")
        tag = "span" if shift == "0" else "sub" if shift.startswith("-") else "sup"
        return f"<{tag}>{text}</{tag}>" * (style.get("strike", "noStrike") == "noStrike")

    return "".join(
        f"{'<ul>' * each.level}<div>{''.join(map(run, each._p))}</div>{'</ul>' * each.level}"
        for each in frame.paragraphs
    )


def _as_html(xhtml: str) -> str:
    """Closes elements such as `<title/>`, which in HTML would stay open and hide the rest."""
    return re.sub(r"<(?!br\b)([\w:]+)([^<>]*)/>", r"<\1\2></\1>", xhtml)


def _extra(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        cure = 'install the extra `formats`: pip install ".[formats]"'
        raise NotReadError("a kind of file that needs an extra", cure) from None
