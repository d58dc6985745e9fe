"""Handles links. While text is cleaned, a link to an article is `MARK target MARK label MARK`."""

import itertools
import re
from typing import NamedTuple

from data_prep.wikipedia.wikitext.links import Site, Target

MARK = "\1"  # XML cannot hold this character.

_LOWER_CASE = "".join(filter(str.islower, map(chr, range(0x2000))))
_TRAIL = f"([{_LOWER_CASE}]*+)"  # [[bus]]es
# Nine links in ten match _PLAIN, and are replaced without a function call.
_PLAIN = re.compile(r"\[\[([^\[\]|\n:# ][^\[\]|\n:]*+)(?:\|(?! )([^\[\]\n]*+))?(?<! )\]\]" + _TRAIL)
# A label may hold an unmatched bracket, as in `[0, 1)`. It must not consume the link's brackets.
_LABEL = r"((?:[^\[\]]++|\[[^\[\]]*+\](?!\](?!\]))|\[(?!\[)|\](?!\]))*+)"
_ANY = re.compile(rf"\[\[([^\[\]|\n\x01]++)(?:\|{_LABEL})?\]\]{_TRAIL}")
_EXTERNAL = re.compile(r"\[(?i:(?:https?:|ftp:)?//|mailto:)[^\s\[\]\x01]*+ ?([^\[\]]*+)\]")
_TARGET = re.compile(r"\x01[^\x01]*+\x01([^\x01]*+)\x01")
_NESTING = 3  # A link in the caption of a picture in a caption.


class Anchors(NamedTuple):
    """A page's links to articles, in order."""

    starts: list[int]
    names: list[str]  # The link texts as they appear in the article.
    targets: list[str]  # Titles, which may be redirects.


def mark(text: str, site: Site) -> str:
    """Replaces every link with its visible text, and marks those that lead to an article."""

    def replace(match: re.Match[str]) -> str:
        link, label, trail = match.groups("")
        target = site.target(link)
        if target is Target.HIDDEN:
            return trail
        if "\n\n" in label:
            return match[0]
        if target is Target.ELSEWHERE:
            return (label or link.strip().lstrip(":#").rpartition(":")[2]) + trail
        label = labels_only(label or link.lstrip(":")).replace("\n", " ")
        label = label.replace("[", "&#91;").replace("]", "&#93;")
        before, after = " " * label.startswith(" "), " " * label.endswith(" ")
        return f"{before}\1{link}\1{(label + trail).strip()}\1{after * (not trail)}"

    first, *rest = _PLAIN.split(text)
    fields = iter(rest)
    links = zip(fields, fields, fields, fields, strict=True)
    marked = [f"\1{link}\1{label or link}{trail}\1{after}" for link, label, trail, after in links]
    text = first + "".join(marked)
    for _ in range(_NESTING):
        if "[" in text:
            text = _ANY.sub(replace, _EXTERNAL.sub(lambda link: link[1], text))
    return text


def labels_only(marked: str) -> str:
    return _TARGET.sub(lambda link: link[1], marked)


def extract(marked: str, site: Site) -> tuple[str, Anchors]:
    """Removes the link marks. Returns the plain text and the links with their positions."""
    pieces = marked.split(MARK)
    targets = site.titles(pieces[1::3])
    del pieces[1::3]
    starts = list(itertools.accumulate(map(len, pieces)))[:-1:2]
    labels = pieces[1::2]
    names = list(map(str.strip, labels))
    if names != labels or not all(names) or not all(targets):
        links = zip(starts, labels, names, targets, strict=True)
        kept = [(at + label.index(name), name, to) for at, label, name, to in links if name and to]
        starts, names, targets = map(list, zip(*kept, strict=True)) if kept else ([], [], [])
    return "".join(pieces), Anchors(starts, names, targets)
