"""Adjusts automatic spans to what people ask about."""

import re
from pathlib import Path

from data_prep.documents.document import Document, Span
from data_prep.matching.terms import COMMON
from data_prep.matching.words import per_million

_UNITS = "two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_TEENS = "sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = {word: n for n, word in enumerate(f"{_UNITS} {_TEENS}".split(), 2)}
NUMBER_WORDS |= {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
NUMBER_WORDS |= {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
MORE = re.compile(
    r"""(?P<title> (?<=["“]) [A-Z][\w'’]* (?:[ ](?:[a-z]{1,3}[ ]){0,2}[A-Z\d][\w'’]*){1,6}
      (?=[,.]?["”]) )
    | (?<![\w./@-])(?:
      (?P<name> [A-Za-z][A-Za-z\d-]+ (?:\.[a-z]{2,}|(?:_|::)[A-Za-z\d]+){1,6} | --[a-z][\w-]+ )
    | (?P<number> NUMBER_WORDS )
    )(?![\w/@-])""".replace("NUMBER_WORDS", "|".join(NUMBER_WORDS)),
    re.VERBOSE,
)


def adjust(document: Document, is_english: bool) -> None:
    """Adds quoted titles, names like `crates.io` and number words, and drops common nouns.

    A noun that merely recurs stays only in a sentence that has no other span to teach.
    """
    text, owners = document.text, bytearray(len(document.text))  # 1: automatic; 2: any other
    for span in document.spans:
        owners[span.start : span.end] = bytes([1 + (span.source != "auto")]) * (
            span.end - span.start
        )
    added = []
    for found in MORE.finditer(text):
        start, end = found.span()
        is_cut = any(owners[max(start - 1, 0) : start] + owners[end : end + 1])
        if not is_cut and 2 not in owners[start:end]:
            added.append(
                Span(start, end, found[0], ("number" if found["number"] else "name",), "auto")
            )
            owners[start:end] = b"\3" * (end - start)
    document.spans = sorted(
        added + [each for each in document.spans if owners[each.start] != 3], key=lambda x: x.start
    )
    if is_english:
        needless, at = set(), 0
        for sentence in document.sentences():
            own = range(at, at := at + len(sentence.spans))
            common = {n for n in own if _is_common(document.spans[n])}
            needless |= common if len(common) < len(own) else set()
        document.spans = [each for n, each in enumerate(document.spans) if n not in needless]


def title_of(document: Document) -> str:
    """Without a title, a file such as ann_berg.txt is called after a name in its text."""

    def letters(text: str) -> str:
        return re.sub(r"[\W_]|^the(?![^\W_])", "", text.casefold())

    stem = letters(Path(document.source).stem)
    names = (document.text[each.start : each.end] for each in document.spans)
    return document.title or next((x for x in names if x[0].isupper() and letters(x) == stem), "")


def _is_common(span: Span) -> bool:
    is_term = span.source == "auto" and span.types == ("term",)
    return is_term and " " not in span.entity and per_million(span.entity.lower()) >= COMMON
