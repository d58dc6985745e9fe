"""Checks that a written statement says nothing that its source does not."""

import itertools
import re
from collections.abc import Sequence

from data_prep.facts.fact import NEGATION
from data_prep.matching.asked_spans import NUMBER_WORDS
from data_prep.matching.stems import stem
from data_prep.matching.stop_words import stop_words

_WORD = re.compile(r"(?:(?<!\w)[-−])?\d+(?:[.,]\d+)*|[^\W\d_]+")
_TURNING = {"by", "of", "s"}  # each turns the roles around: "was bought by", "son of", "Ann's son"
_REFERS_BACK = re.compile(r"(?i)\b(he|she|it|they|his|her|its|their)\b|^(the|this)\b")
_CONDITION = re.compile(
    r"(?i)\b(if|unless|whether|except|instead|rather|either|might|could|would|should|false(ly)?"
    r"|wrongly|allege\w*|claim(s|ed)|rumou?r\w*|suppos\w+|disput\w+|(?-i:may))\b"
)


def fault(wording: str, sentences: Sequence[str], context: str = "") -> str | None:
    """Returns why the wording is dropped, or None. `context` is the title and the headings.

    It is compared with the sentence with which it shares the most. In doubt it is dropped.
    """
    names = _names(wording)
    about, stems = set(_lower(context)), _stems(wording) - _stems(" ".join(itertools.chain(*names)))
    if not about.union(*map(_lower, sentences)).issuperset(itertools.chain(*names)):
        return "name_or_number_not_in_source"

    def found_in(sentence: str) -> list[list[str]]:
        """A name may be there in a shorter form, but another with its surname is not it."""
        own = [set(each) for each in _names(sentence)]
        words = set(_lower(sentence))
        return [x for x in names if words >= set(x) or any(each <= set(x) for each in own)]

    source = max(sentences, key=lambda each: len(stems & _stems(each)) + len(found_in(each)))
    # One name may come from another sentence: the subject, for which this one has a pronoun.
    outside = [x for x in names if x not in found_in(source) and not about.issuperset(x)]
    if not names or len(outside) > bool(_REFERS_BACK.search(source)):
        return "not_from_one_sentence"
    ours, theirs = (NEGATION.search(each) for each in (wording, source))
    is_moved = (
        ours and theirs and _stems(wording[ours.end() :]).isdisjoint(_stems(source[theirs.end() :]))
    )
    if (
        bool(ours) != bool(theirs)
        or is_moved
        or (_CONDITION.search(source) and not (ours or _CONDITION.search(wording)))
    ):
        return "negation_or_condition_changed"
    pairs = itertools.combinations(found_in(source), 2)
    is_turned = any(_turns_roles(_lower(wording), _lower(source), *pair) for pair in pairs)
    return "roles_changed" if is_turned else None


def _turns_roles(words: list[str], source: list[str], first: list[str], second: list[str]) -> bool:
    """Two names with the same link between them must keep their order, or change the voice too."""
    (_, ours), (is_swapped, theirs) = (_between(each, first, second) for each in (words, source))
    are_verbs = all(len(each) == 1 and each[0] not in stop_words("en") for each in (ours, theirs))
    if not (are_verbs or _stems(" ".join(ours)) & _stems(" ".join(theirs))):
        return False
    turns = [bool(_TURNING.intersection(each)) for each in (ours, theirs)]
    return is_swapped != (turns[0] != turns[1]) and (is_swapped or "by" in ours + theirs)


def _between(words: list[str], *names: list[str]) -> tuple[bool, list[str]]:
    """Returns whether the second name comes first, and the other words between the two."""
    shared = set(names[0]) & set(names[1])  # a surname does not tell relatives apart
    places = [
        next((n for n, x in enumerate(words) if x in set(name) - shared), 0) for name in names
    ]
    inner = words[min(places) : max(places)]
    return places[1] < places[0], [word for word in inner if not any(word in x for x in names)]


def _names(text: str) -> list[list[str]]:
    runs = itertools.groupby(_WORD.findall(text), _is_name)
    return [[word.lower() for word in run] for is_name, run in runs if is_name]


def _is_name(word: str) -> bool:
    is_capital = word[0].isupper() and (word == "May" or word not in stop_words("en"))
    return is_capital or word[-1].isdigit() or word in NUMBER_WORDS


def _lower(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def _stems(text: str) -> set[str]:
    return {stem(word) for word in _lower(text) if word not in stop_words("en") and len(word) > 1}
