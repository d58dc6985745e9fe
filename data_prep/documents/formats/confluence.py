"""Turns the elements of Confluence's storage format into plain HTML."""

import re
from html import escape
from typing import Any

from lxml import etree, html

from data_prep.documents import doubts
from data_prep.documents.formats import sites
from data_prep.documents.formats.html import of_xhtml

_UNSEEN = {
    "ac:adf-attribute",
    "ac:adf-fallback",
    "ac:parameter",
    "ac:placeholder",
    "ac:task-id",
    "ac:task-uuid",
    "ac:task-status",
}
_SAME_AS = {
    "ac:adf-content": "div",
    "ac:task-list": "ul",
    "ac:image": "img",
    "ac:layout-cell": "div",
}


def as_html(markup: str) -> str:
    markup = re.sub(r"(?s)<!\[CDATA\[(.*?)\]\]>", lambda found: escape(found[1]), markup)
    root = html.document_fromstring(of_xhtml(re.sub(r"^<\?xml.*?\?>", "", markup)))
    for element in reversed([x for x in root.iter(etree.Element) if x.tag.startswith("ac:")]):
        if element.tag in _SAME_AS:
            element.tag = _SAME_AS[element.tag]
        elif (own := _converted(element)) is not None:
            new = html.fragment_fromstring(own, create_parent="span")
            new.tail = element.tail
            element.getparent().replace(element, new)
    for element in [x for x in root.iter(etree.Element) if x.tag in _UNSEEN]:
        element.drop_tree()
    return html.tostring(root, encoding="unicode")


def _converted(element: Any) -> str | None:
    parts = {each.get("ac:name") or each.tag: each for each in element}

    def text(name: str) -> str:
        return parts[name].text_content().strip() if name in parts else ""

    def markup(name: str) -> str:
        return html.tostring(parts[name], encoding="unicode", with_tail=False)

    if element.tag == "ac:link":
        page = parts["ri:page"].get("ri:content-title") if "ri:page" in parts else ""
        body = text("ac:link-body") or text("ac:plain-text-link-body")
        return escape(body or page or doubts.MARKUP)
    if element.tag == "ac:task" and "ac:task-body" in parts:
        box = doubts.UNTICKED * (text("ac:task-status") != "complete")
        return f"<li>{box}{markup('ac:task-body')}</li>"
    if element.tag == "ac:emoticon":
        return {"tick": "✓", "cross": doubts.UNTICKED}.get(element.get("ac:name"), doubts.OBJECT)
    if element.tag not in ("ac:structured-macro", "ac:macro"):
        return None
    if text("hidden") == "true":
        return ""
    if "ac:rich-text-body" in parts:
        label = text("title") or "Warning" * (element.get("ac:name") == "warning")
        return f"{sites.opening(label)}{markup('ac:rich-text-body')}</div>"
    if "ac:plain-text-body" in parts:
        return f"<pre>{escape(text('ac:plain-text-body'))}</pre>"
    shown = {"status": text("title"), "jira": text("key")}.get(element.get("ac:name"))
    return "" if element.get("ac:name") == "anchor" else escape(shown or doubts.MARKUP)
