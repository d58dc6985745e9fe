"""Finds the sentences and brackets of a paragraph whose links are marked.

Where a period may end an abbreviation, the sentence goes on: a sentence too many is then left out,
where the other choice would leave half of one.
"""

import re
from collections.abc import Iterator

from data_prep.matching.stop_words import stop_words
from data_prep.wikipedia.wikitext.marks import GAP, GAPS

_LINK = re.compile(r"\x01[^\x01]*+\x01([^\x01]?)[^\x01]*+\x01")
_BRACKET = re.compile(r"[()（）]")
_CLOSERS = r"""["'”’»“)\]」』）]*+(?:(?: |&nbsp;)»)?"""
_END = re.compile(
    rf"[.!?…؟۔।։።။。！？](?:(?<=[。！？]){_CLOSERS}|{_CLOSERS}((?:{GAPS})?)(?: ++|\Z|(?<=\x04)))"
)
_LAST_WORD = re.compile(r"[\w.]*+\Z")
_NEXT_WORD = re.compile(r"\w{2,}+(?![.\w])|A(?= [a-z])")
_ABBREVIATION = re.compile(
    r".*\.\w{1,2}|al|ca|cf|vs|pp|fl|op|no|nos|vol|lit|approx|est|esp|incl|Prof|Capt|Corp|Bros"
    r"|Dept|Univ|Sept|Mrs|Gen|Col|Rev|Fig|Sen|Gov|Sgt|Maj|Adm|Hon|Rep|Ste|Inc|Ltd|Vol|Jan|Feb|Aug"
    r"|Oct|Nov|Dec|Mme|Sra|Dra|bzw|sog|ggf|vgl|geb|gest|inkl|evtl|apr|env|prof|проф|акад|англ|лат"
)
_WORD_SIZE = 12


def masked(paragraph: str) -> str:
    """Replaces each link with as many letters, so that its punctuation is not seen."""

    def letters(link: re.Match[str]) -> str:
        return ("x" if is_lower(link[1]) else "X") * len(link[0])

    return _LINK.sub(letters, paragraph)


def brackets(mask: str) -> list[tuple[int, int]]:
    """Returns the positions of each outermost pair of round brackets."""
    pairs: list[tuple[int, int]] = []
    opened = []
    for bracket in _BRACKET.finditer(mask):
        if bracket[0] in "(（":
            opened.append(bracket.start())
        elif opened:
            start = opened.pop()
            while pairs and pairs[-1][0] > start:
                pairs.pop()
            pairs.append((start, bracket.start()))
    return pairs


def split(paragraph: str, language: str) -> Iterator[str]:
    """Yields the sentences. A gap that touches a sentence's end is a footnote, and is removed."""
    mask = masked(paragraph)
    inside = brackets(mask)[::-1]
    start = 0
    for end in _END.finditer(mask):
        while inside and inside[-1][1] < end.end():
            inside.pop()
        if (not inside or inside[-1][0] > end.start()) and _ends_a_sentence(end, language):
            stop = end.start(1) if end[1] else end.end()
            yield paragraph[start:stop] + " " * bool(end[1])
            start = end.end()
    if start < len(paragraph):
        yield paragraph[start:]


def is_lower(character: str) -> bool:
    """Georgian letters count as lower case in Unicode, but sentences start with them."""
    return character.islower() and not "\u10d0" <= character <= "\u10ff"


def _ends_a_sentence(end: re.Match[str], language: str) -> bool:
    mask, following = end.string, end.string[end.end() : end.end() + 1]
    if end[1] is None:  # No space follows a Chinese or Japanese full stop.
        return True
    if following and (is_lower(following) or not (end[0].endswith(" ") or following.isupper())):
        return False
    if end[0][0] != "." or end[0][1:2] not in ("", " ", GAP):
        return True
    word = _NEXT_WORD.match(mask, end.end())
    if word and word[0].istitle() and word[0] in stop_words(language):
        return True
    last = _LAST_WORD.search(mask[max(end.start() - _WORD_SIZE, 0) : end.start()])
    return not (last and _may_be_abbreviated(last[0], language))


def _may_be_abbreviated(word: str, language: str) -> bool:
    if word[-1:].isdigit():  # Many languages write ordinals so: 4. Mai.
        return language != "en" and len(word) <= 2
    is_short = len(word) <= 2 and word.lower() != word.upper()
    is_odd = len(word) == 1 or word.istitle() or language != "en"
    return (is_short and is_odd) or bool(_ABBREVIATION.fullmatch(word))
