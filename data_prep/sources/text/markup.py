"""Turns HTML, Markdown and Word files into paragraphs of plain text. All three go through HTML."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from data_prep.common import lines
from data_prep.common.errors import UserError
from data_prep.sources.text.skipping import NotReadError

MAX_BYTES = 50_000_000  # Of HTML or Markdown, and of the XML inside a Word file.

_NOT_TEXT = """
    head, title, script, style, noscript, template, iframe, object, svg, canvas, video, audio,
    nav, menu, dialog, button, select, textarea, label, annotation, rt, rp, del, s, strike,
    [hidden], [aria-hidden=true], [style*="display:none"], [style*="display: none"],
    [role=navigation], [role=banner], [role=contentinfo], [role=search], [role=menu],
    [role=menubar], [role=dialog], sup.reference, .mw-editsection, .headerlink,
    sup > a[href^="#"], a[href*="note-ref-"], a[href^="#_Toc"]
"""
_CONTENT = "main, article, [role=main]"
_FRAME_TAGS = ("header", "footer", "aside")
_BOXES = ("div", "ul", "ol", "table", "td", "section", "p", "form")
_FRAME_NAME = re.compile(  # An id or a class.
    r"((site|page|main|top|side|global)[-_]?)?(nav(bar|box|igation)?|menu|header|footer|sidebar)"
    r"|breadcrumbs?|toc|pagination|ads?|advert(isement)?|skip-link|cookies?([-_].*)?",
    re.IGNORECASE,
)
_PARAGRAPH, _LINE, _CELL = "\n\n", "\n", "\t"
_SEPARATORS = {
    **dict.fromkeys(("p", "div", "pre", "blockquote", "hr", "address", "figure"), _PARAGRAPH),
    **dict.fromkeys(("h1", "h2", "h3", "h4", "h5", "h6", "ul", "ol", "dl", "table"), _PARAGRAPH),
    **dict.fromkeys(("main", "article", "section", "details", "center", "form"), _PARAGRAPH),
    **dict.fromkeys((*_FRAME_TAGS, "fieldset"), _PARAGRAPH),
    **dict.fromkeys(("li", "dt", "dd", "tr", "caption", "figcaption", "summary"), _LINE),
    **dict.fromkeys(("td", "th"), _CELL),
}
_FRONT_MATTER = re.compile(r"\A(---|\+\+\+)[ \t]*\n[\w-]+ *[:=].*?\n\1[ \t]*$", re.S | re.M)
_FOOTNOTE_MARK = re.compile(r"^\[\^[\w-]+\]:|\[\^[\w-]+\]", re.M)
_INTEGER = re.compile(r"[-−–+]?[0-9]+[-−–+]?")
_RAISED = str.maketrans("0123456789-−–+", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻⁻⁺")
_LOWERED = str.maketrans("0123456789-−–+", "₀₁₂₃₄₅₆₇₈₉₋₋₋₊")
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"  # Also the start of a Word file that has a password.


def html(path: Path) -> Iterator[str]:
    import bs4

    content = lines.binary(path, MAX_BYTES)
    text = bs4.UnicodeDammit(content, is_html=True, user_encodings=["utf-8"]).unicode_markup
    if text is None or "\0" in text:
        raise UserError(f"{path} is not HTML; save the page again, or leave it out")
    page = _parsed(text)
    _remove_frame(page)
    return _paragraphs(page)


def markdown(path: Path) -> Iterator[str]:
    from markdown_it import MarkdownIt

    text = _FOOTNOTE_MARK.sub("", _FRONT_MATTER.sub("", lines.whole(path, MAX_BYTES)))
    parser = MarkdownIt("commonmark", {"breaks": True}).enable(["table", "strikethrough"])
    return _paragraphs(_parsed(parser.render(text)))


def word(path: Path) -> Iterator[str]:
    import mammoth

    with path.open("rb") as file:
        if file.read(len(_OLD_OFFICE)) == _OLD_OFFICE:
            raise NotReadError("encrypted, or in Word's old format", "save a copy as plain .docx")
        try:
            parts = zipfile.ZipFile(file).infolist()
            if sum(each.file_size for each in parts if each.filename.endswith(".xml")) > MAX_BYTES:
                raise lines.too_large(path, MAX_BYTES, "bytes of text and markup")
            converted = mammoth.convert_to_html(file, convert_image=lambda _: [])
        except UserError:
            raise
        except Exception as error:  # The zip and XML readers raise many types.
            cure = "save it again as .docx, or leave it out"
            raise UserError(f"cannot read {path} as a Word file ({error}); {cure}") from error
    return _paragraphs(_parsed(converted.value))


def _parsed(text: str) -> Any:
    import bs4

    with warnings.catch_warnings(action="ignore"):  # For XHTML, and for text that is only a URL.
        page = bs4.BeautifulSoup(text, "lxml")
    for element in page.select(_NOT_TEXT):
        if element.name not in ("html", "body"):  # Some pages are hidden until a script has run.
            element.extract()
    for element in page.find_all(("sup", "sub")):
        _keep_apart(element)
    return page


def _keep_apart(script: Any) -> None:
    """Keeps raised or lowered digits from running into a number: 10⁶ is not 106."""
    text, before = script.get_text(), script.find_previous(string=True) or ""
    is_raised, follows_a_digit = script.name == "sup", before[-1:].isdigit()
    if _INTEGER.fullmatch(text.strip()) and (is_raised or follows_a_digit):
        script.string = text.translate(_RAISED if is_raised else _LOWERED)
    elif is_raised and follows_a_digit and any(map(str.isdigit, text)):
        script.string = f"^{text}"


def _remove_frame(page: Any) -> None:
    """Removes what a site puts around its content: headers, footers, side bars and menus."""
    content = page.select(_CONTENT)
    inside = {id(each) for part in content for each in part.find_all(_FRAME_TAGS)}
    around = {id(each) for part in content for each in (part, *part.parents)}
    most = 0.8 * _size(page)  # What holds more than this wraps the content, whatever its name.
    for element in page.find_all(True):
        if element.name in ("html", "body") or id(element) in around:
            continue
        names = [element.get("id", ""), *element.get_attribute_list("class")]
        is_frame = element.name in _FRAME_TAGS and id(element) not in inside
        is_named = element.name in _BOXES and any(map(_FRAME_NAME.fullmatch, names))
        if ((is_frame or is_named) and _size(element) < most) or _is_only_links(element):
            element.extract()


def _size(element: Any) -> int:
    return sum(map(len, element.stripped_strings))


def _is_only_links(element: Any) -> bool:
    if element.name not in ("ul", "ol", "div", "p"):
        return False
    words = (text for text in element.strings if any(map(str.isalnum, text)))
    return all(text.find_parent("a", href=True) for text in words) and len(element("a")) > 1


def _paragraphs(page: Any) -> Iterator[str]:
    """Yields the blocks of text. A list or table is one block, with a line for each item or row."""
    import bs4

    pieces: list[str] = []
    waiting: list[tuple[Any, str]] = [(page, "")]  # Each node, and the pre or cell that holds it.
    while waiting:
        node, within = waiting.pop()
        if type(node) is str:
            pieces.append(node)
        elif type(node) is bs4.NavigableString:  # Comments and declarations are subclasses.
            pieces.append(re.sub(r"[ \t]+" if within == "pre" else r"[ \t\r\n\f]+", " ", node))
        elif isinstance(node, bs4.Tag) and node.name == "br":
            pieces.append("\r")
        elif isinstance(node, bs4.Tag):
            separator = _SEPARATORS.get(node.name, "")
            if within == "cell" and separator == _PARAGRAPH:
                separator = " "
            if node.name == "pre":
                within = "pre"
            elif separator == _CELL:  # Word puts the text of every cell in a paragraph.
                within = "cell" if len(node.find_all(_SEPARATORS, limit=2)) < 2 else ""
            inner = [separator, *node.children, "" if separator == _LINE else separator]
            waiting += ((each, within) for each in reversed(inner))
    text = re.sub(r"\r *\n?", "\n", "".join(pieces)).replace("\xad", "")
    for block in re.split(r"\n[ \xa0]*\n", text):
        rows = ("; ".join(filter(None, map(_tidy, row.split(_CELL)))) for row in block.split("\n"))
        if paragraph := "\n".join(filter(None, rows)):
            yield paragraph


def _tidy(text: str) -> str:
    return re.sub(" +", " ", text).strip()
