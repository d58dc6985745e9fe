"""A claim with its names, and what may be found about it."""

from collections.abc import Sequence
from typing import NamedTuple

import regex

from data_prep.facts.fact import MASK, NEGATION
from data_prep.facts.false_answers import shape
from data_prep.matching import asked_spans
from kgplm_jax.asking.questions import Question, plain
from kgplm_jax.fact_check.checked import Evidence, Verdict, WeighedName

_YEAR = regex.compile(r"\b(1\d|20)\d\d\b")
_OF = regex.compile(r"\b(of|on|in|for)( the)? $")
_SHARED = regex.compile(
    r"\b(in|at|on|for|from|to|with|by|part of|is|was|are|were)( the| an?)? $|^['’]s"
)
_INITIAL = regex.compile(r"\b\p{Lu}\. ")


class Claim(NamedTuple):
    text: str
    names: Sequence[WeighedName]

    @property
    def is_negated(self) -> bool:
        return bool(NEGATION.search(self.text))

    @property
    def last_name(self) -> WeighedName:
        """A plain word counts only if the claim has no names but its subject."""
        return ([x for x in self.names[1:] if not is_word(x.text)] or self.names)[-1]

    def has_one_answer(self, name: WeighedName) -> bool:
        """Many were born in Oslo, so another of them refutes nothing. But one founded Kelbrin."""
        later = [x for x in self.names if x.start > name.start and not is_word(x.text)]
        is_first = all(x.start >= name.start or is_word(x.text) for x in self.names)
        if not (later and is_first):
            return True
        return not (
            _OF.search(self.text[: name.start])
            or _SHARED.search(self.text[name.end : later[0].start])
        )

    def question(self, name: WeighedName) -> Question:
        before, after = (
            x.replace(MASK, "MASK") for x in (self.text[: name.start], self.text[name.end :])
        )
        return Question(before + MASK + after)

    def question_to_read(self, name: WeighedName) -> Question:
        """Else a reader that is asked "born in what?" gives the place."""
        kind = " year" if _YEAR.fullmatch(name.text) else " date" * bool(_YEAR.search(name.text))
        return Question(self.question(name).text.replace(MASK, MASK + kind))


class Objection(NamedTuple):
    probability: float
    name: WeighedName
    repair: str | None


class Judged(NamedTuple):
    verdict: Verdict = "unknown"
    objection: Objection | None = None  # of a false claim, unless it is only its negation
    evidence: Evidence | None = None


def is_same(one: str, other: str) -> bool:
    """One may be shorter: a name without its middle or its first part, or the year of a date."""
    few, many = sorted((_words(_INITIAL.sub("", x)) for x in (one, other)), key=len)
    is_place = (
        many[:1] in (["new"], ["north"], ["south"], ["east"], ["west"]) and few[:1] != many[:1]
    )
    return bool(few) and set(few) <= set(many) and not is_place


def is_word(text: str) -> bool:
    return text.islower() and not asked_spans.MORE.fullmatch(text)


def has(text: str, name: str) -> bool:
    return set(_words(name)) <= set(_words(f"so {text}"))


def is_rival(answer: str, name: str) -> bool:
    def kind(text: str) -> str:
        return "number" if any(word[0].isdigit() for word in _words(text)) else shape(text)

    return kind(answer) == kind(name) and len(answer.split()) <= 2 + 2 * len(name.split())


def _words(text: str) -> list[str]:
    return [str(asked_spans.NUMBER_WORDS.get(word, word)) for word in plain(text).split()]
