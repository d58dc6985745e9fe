"""Compares a claim with a premise word by word, for what an entailment model overlooks."""

import itertools
import re
from collections.abc import Iterator

from data_prep.matching.asked_spans import NUMBER_WORDS
from data_prep.matching.keywords import keywords
from data_prep.matching.stop_words import stop_words
from data_prep.matching.words import per_million

_WORD = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d]+|[%$€£]")
_COMMON_WORD = 500  # mentions in a million words
_NAME = re.compile(r"(?<=[\w,] )[A-Z]\w+")


def agrees(premise: str, claim: str) -> bool:
    """Says whether the premise has the claim's names, numbers and units, in the same roles."""
    ours, theirs = _words(claim), _words(premise)
    units = {(a, b) for a, b in itertools.pairwise(theirs) if a[0].isdigit()}
    measured = {number for number, unit in units if _is_unit(unit)}
    pairs = set(itertools.pairwise(ours)) - units
    has_other_unit = any(a in measured and _is_unit(b) for a, b in pairs)
    has_all = numbers_in(claim) <= numbers_in(premise) and not any(other_names(claim, premise))
    return has_all and not has_other_unit and not _swaps(claim, premise)


def _is_unit(word: str) -> bool:
    """A symbol like mg or MB. A unit that is written out, the entailment model can read."""
    return len(word) < 4 and not word[0].isdigit() and per_million(word.lower()) < _COMMON_WORD


def _words(text: str) -> list[str]:
    words = _WORD.findall(re.sub(r"(?<=\d),(?=\d{3}\b)", "", text))
    return [str(NUMBER_WORDS.get(each.lower(), each)) for each in words]


def numbers_in(text: str) -> set[str]:
    return {each for each in _words(text) if each[0].isdigit()}


def other_names(claim: str, premise: str) -> Iterator[str]:
    """Yields the claim's names that the premise lacks. Ireland is not Northern Ireland."""
    known = set(keywords(premise))
    for name in re.findall(rf"{_NAME.pattern}(?: [A-Z]\w+)*", claim):
        before = re.findall(rf"((?<=[a-z,] )[A-Z]\w+ )?\b{re.escape(name)}\b", premise)
        is_part = before and all(each and each not in claim for each in before)
        if is_part or not known.issuperset(keywords(name)):
            yield name


def _swaps(claim: str, premise: str) -> bool:
    """Says whether the words on the two sides of a phrase have changed places."""
    ours, theirs = (_words(each.casefold()) for each in (claim, premise))
    text = f" {' '.join(theirs)} "
    for start in range(1, len(ours)):
        for stop in range(start + 1, min(start + 6, len(ours))):
            before, phrase, after = text.rpartition(f" {' '.join(ours[start:stop])} ")
            left, right = ours[:start][-3:], ours[stop:][:3]
            first, last = before.split()[-1:], after.split()[:1]
            is_crossed = first and last and first[0] in right and last[0] in left
            is_kept = first == left[-1:] or last == right[:1]
            if phrase and is_crossed and not is_kept and set(ours[start:stop]) - stop_words("en"):
                return True
    return False
