"""Finding known names in text."""

import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

from ahocorasick_rs import AhoCorasick, Implementation

from data_prep.articles import Span

# English function words only. The lists made for search also hold `computer`, `fire` and `world`.
_STOP_WORDS = """
    a about above across after again against all almost along already also although always am
    among an and another any anyone anything are around as at be because been before behind being
    below beside between beyond both but by can cannot could did do does doing done down during
    each either else enough even ever every everyone everything few for from further had has have
    having he her here hers herself him himself his how however i if in into is it its itself just
    least less many may me might mine more most much must my myself neither never next no nobody
    none nor not nothing now of off often on once one only onto or other others our ours ourselves
    out over own per perhaps quite rather same several shall she should since so some someone
    something sometimes still such than that the their theirs them themselves then there therefore
    these they this those though through thus to together too toward towards under unless until up
    upon us very via was we well were what whatever when where whether which while who whoever
    whom whose why will with within without would yes yet you your yours yourself
"""
_NO_BREAK_SPACE = "\xa0"
STOP_WORDS = frozenset(form for word in _STOP_WORDS.split() for form in (word, word.title()))


class Meaning(NamedTuple):
    """What an occurrence of a name becomes."""

    entity: str
    types: tuple[str, ...]
    source: str


def is_matchable(name: str) -> bool:
    """Not a stop word, a single character or bare punctuation. `US` and `WHO` are names."""
    return len(name) > 1 and name not in STOP_WORDS and any(map(str.isalnum, name))


class Matcher:
    """Case-sensitive, on word boundaries, leftmost-longest."""

    def __init__(self, meanings: Mapping[str, Meaning]):
        names = [name for name in meanings if is_matchable(name)]
        self._meanings = [meanings[name] for name in names]
        names = [name.replace(_NO_BREAK_SPACE, " ") for name in names]
        self._automaton = AhoCorasick(names, implementation=Implementation.ContiguousNFA)

    def add_to(self, text: str, spans: list[Span]) -> list[Span]:
        """The given spans, which always win, and the matches around them, in order."""
        taken = bytearray(len(text))
        for span in spans:
            taken[span.start : span.end] = b"\1" * (span.end - span.start)
        # All matches are needed: the longest may end inside a word, and then a shorter one counts.
        spaced = text.replace(_NO_BREAK_SPACE, " ")
        matches = self._automaton.find_matches_as_indexes(spaced, overlapping=True)
        found = []
        reached = 0
        for index, start, end in sorted(matches, key=lambda match: (match[1], -match[2])):
            if start < reached or taken.find(1, start, end) >= 0:
                continue
            if not _in_word(text[start - 1 : start]) and not _in_word(text[end : end + 1]):
                found.append(Span(start, end, *self._meanings[index]))
                reached = end
        return sorted(spans + found, key=lambda span: span.start)


def _in_word(character: str) -> bool:
    return character == "_" or (character != "" and unicodedata.category(character)[0] in "LNM")
