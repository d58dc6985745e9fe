"""The templates that add no words to a sentence: footnotes, requests to editors and layout."""

import re

from data_prep.wikipedia.wikitext import editions

_NOTES_AND_LAYOUT = """
    r, rp, ref, refn, reflist, notelist, notetag, note, cref, cref2, #tag, harv, harvp, harvcol,
    nihongo foot, inflation-fn, inflation/fn, zwj, zwnj, lrm, rlm, shy, wbr, anchor, anchors,
    flagicon, flag icon, flagdeco, post-nominals, postnom, nowrap begin, nowrap end, defaultsort,
    displaytitle, short description, main, main article, further, see also, about, for,
    distinguish, other uses, cbignore, dead link, ref label, note label, multiple image, quote box,
    refimprove, more citations needed, unreferenced section, expand section
"""
_REQUESTS = """
    clarify, clarify me, cn, fact, when, who, whom, by whom, which, where, why, how, what, vague,
    dubious, discuss, explain, examples, specify, quantify, full, verify source,
    verify credibility, failed verification, better source, according to whom, who says,
    update after, qualify evidence, not verified in body, not in citation, request quotation,
    quote without source, peacock term, editorializing, page number missing, unreliable source,
    unreliable medical source, self-published source
"""


def _any_of(names: str, families: str) -> re.Pattern[str]:
    return re.compile("|".join([*map(re.escape, " ".join(names.split()).split(", ")), families]))


_NOTE = _any_of(
    _NOTES_AND_LAYOUT,
    r"(?:sfn|efn)[a-z]{0,2}(?:-[a-z]+)?|.*stub|use .+ (?:dates|english)"
    r"|(?:toc\b|toclimit|pp-|col-|div col|redirect).*",
)
_LISTED_REQUEST = _any_of(_REQUESTS, r".+(?:[ -]needed|[ -]inline|\?)")
# These say how a name is spoken. Beside the name they add nothing, but they can be a word too.
_PRONUNCIATION = re.compile(r"ipac?-.+|respell|audio|audio-ipa|pronunciation|api|ήχος")
# Most requests to editors take only a date and a reason: {{Sounds odd|date=May 2020}}.
_REQUEST = re.compile(r"\{\{[^|{}]++(?:\|\s*+(?:date|reason)\s*+=[^|{}]*+)++\}\}")


def is_listed(name: str, language: str) -> bool:
    is_english = bool(_NOTE.fullmatch(name)) or may_wrap_words(name)
    return is_english or name in editions.names(language, "silent")


def may_wrap_words(name: str) -> bool:
    """A request can hold the words that it is about: {{clarify|text=words}}."""
    return bool(_LISTED_REQUEST.fullmatch(name))


def is_pronunciation(name: str) -> bool:
    return bool(_PRONUNCIATION.fullmatch(name))


def looks_like_a_request(text: str, start: int, end: int) -> bool:
    """Like a footnote, a request has no space before it."""
    return not text[start - 1 : start].isspace() and bool(_REQUEST.fullmatch(text, start, end))
