"""Finds names, numbers, dates and recurring terms, with no list of names and no model.

Each token of a text gets a code, and the spans are the matches of one pattern in the string of
codes. Every repeat in the pattern has a limit, so the time is linear.

    N  a word of a name                 T  a term
    K  a common word with a capital     a  an adjective that is rare in everyday English
    C  the same, opening a sentence     h  another noun
    I  an initial, or St                M  a month
    P  a title, such as President       D  a whole date
    o  of    e  the    j  de, van       d, y, n  a day, a year, another number
    s  's    m  million                 _  a space    +  a space inside a term    x  the rest
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from data_prep.matching import terms, words
from data_prep.matching.stop_words import stop_words

_LISTED = {
    "j": "de del della di da do dos du des van von der den la le los las al bin ibn upon y &",
    "M": """January February March April May June July August September October November December
        Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Nov Dec""",
    "I": "St Mt Ft",
    "P": """Prime Vice Professor President Minister Senator Governor Mayor Chancellor Secretary
        Chairman Director CEO Captain Colonel Lieutenant Admiral Bishop Archbishop""",
    "x": "Mr Mrs Ms Dr Prof Sir",
    "m": "million billion trillion",
    "o": "of",
    "e": "the",
    "s": "'s ’s",
    ".": ".",
    ",": ",",
}
_CODES = {word: code for code, listed in _LISTED.items() for word in listed.split()} | {" ": "_"}
_NUMBER = re.compile(
    r"""(?P<y> 1\d{3} | 20\d\d )
    | (?P<d> (?:[0-2]?\d | 3[01]) (?:st|nd|rd|th)? )
    | (?P<D> \d{4}-\d\d-\d\d | \d\d?[./]\d\d?[./]\d{4} | (?:1\d|20)\d0s )
    | (?P<n> [-−]?\d [-–\d.,:/]{0,40} [a-z]{0,2} )""",
    re.VERBOSE,
)
_NEXT = r"(?: (?:[_+] | (?<=[KC])s[_+] | _j_(?:j_)?) [NKIM] | (?<=I)\._?[NKIMC] )"
_OF = rf"(?: (?<!N[_+]N) _o_(?:e_)? [NK] {_NEXT}{{0,4}} )"  # Not after a person's name.
_SPAN = re.compile(
    rf"""(?P<date> (?:d_(?:o_)?M(?:,?_y)? | M\.?_d(?:,?_y)? | M,?_(?:o_)?y) | D )
    | (?P<name> (?:[dyn]\+)? (?:[NK] | [CIM](?={_NEXT}) | C(?={_OF})) {_NEXT}{{0,7}} {_OF}?
        (?: (?:\+[dn] | _d(?!_[Tha])) (?![_+]M) | \+T | s\+[Th] )? | P(?:_P)? )
    | (?P<term> (?: (?:[TahxC]\+){{1,3}} [Th] | a_h | T ) (?:[_+]I(?![._]{{1,2}}[NKI]) | \+N)? )
    | (?P<year> [yM] )
    | (?P<number> [dn] (?:_m)? )""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class AutoSpans:
    """What a collection of texts shows about its words."""

    language: str
    capitalized: frozenset[str]  # Words that usually have a capital inside a sentence.
    codes: dict[str, str]  # The other words that the texts have in lower case.
    pairs: frozenset[tuple[str, str]]  # Neighbors that belong together.

    @classmethod
    def learn(cls, texts: Iterable[str], language: str) -> Self:
        counts = terms.TermCounts()
        counts.add(texts)
        codes, pairs = terms.learn(counts, language)
        return cls(language, counts.capitalized(), {w: codes[w] for w in counts.plain}, pairs)

    def find(self, text: str) -> list[tuple[int, int, str]]:
        """Returns each span's start, end and type, in order. No two spans overlap."""
        codes: list[str] = []
        places, before = [0], ""
        for token, end, opens in words.tokens(text):
            code = _CODES.get(token) or self._code(token, opens)
            if token in ("A", "I") and (opens or token == "I"):
                code = "I" if opens and text.startswith(".", end) else "x"
            if token not in words.GAPS:
                word = token.lower() if code not in "jMm" else ""
                if (before, word) in self.pairs and codes[-1] == "_":
                    codes[-1] = "+"
                before = word
            codes.append(code)
            places.append(end)
        return [
            (places[span.start()], places[span.end()], str(span.lastgroup).replace("year", "date"))
            for span in _SPAN.finditer("".join(codes))
        ]

    def _code(self, token: str, opens: bool) -> str:
        if token in self.codes and token.isalpha():  # Most tokens.
            return self.codes[token]
        if not words.is_word(token) or token[0].isdigit():
            if number := _NUMBER.fullmatch(token):
                return str(number.lastgroup)
            if not words.is_word(token):
                return "I" if len(token) == 1 and token.isupper() else "x"
        if token in stop_words(self.language):
            return "x"
        word = token.lower()
        code = self.codes.get(word) or terms.code(word, self.language)
        if token == word or not (token[0].isupper() or token.isalpha()):
            return code
        usage = words.per_million(word) if terms.is_english(self.language) else 0
        if token.isupper() and usage > terms.COMMON and len(token) > 4 and opens:  # RESULTS
            return "x"
        if not opens or token[1:] != word[1:] or word in self.capitalized:
            return "K" if usage > 2 else "N"
        if usage < terms.COMMON and word not in self.codes:
            return "N"
        if code in "Ta":
            return code
        return "x" if word.endswith(("ly", "ing")) else "C"
