"""Gives a claim its verdict by asking for each of its names, with that name masked.

It is true if the name comes back, and false if another of its kind surely does. With documents,
the answer must be read in a passage with the claim's other names. Without, the model must be sure.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex

from kgplm_jax.asking import questions, spans
from kgplm_jax.asking.asker import SURE, Asker, Found
from kgplm_jax.asking.index import Index, Source
from kgplm_jax.asking.memory import Recalled
from kgplm_jax.asking.questions import Question, plain
from kgplm_jax.fact_check.checked import Evidence, Stance, Verdict, WeighedName
from kgplm_jax.facts.fact import MASK, NEGATION
from kgplm_jax.facts.false_answers import shape

# The probabilities that memory needs. A name that was taught is far behind if its score is.
_TAUGHT_TRUE, _TAUGHT_FALSE, _FAR_BEHIND = 0.2, 0.35, 5.0
_LIKELY, _CERTAIN, _UNLIKELY = 0.5, 0.7, 0.005  # likelihoods, for a claim that no lesson covers
_MOST = 0.5  # of a sentence's words
_YEAR = regex.compile(r"\b(1\d|20)\d\d\b")
_OF = regex.compile(r"\b(of|on|in|for)( the)? $")
_SHARED = regex.compile(
    r"\b(in|at|on|for|from|to|with|by|part of|is|was|are|were)( the| an?)? $|^['’]s"
)


class Claim(NamedTuple):
    text: str
    names: Sequence[WeighedName]

    @property
    def is_negated(self) -> bool:
        return bool(NEGATION.search(self.text))

    @property
    def last_name(self) -> WeighedName:
        """A plain word counts only if the claim has no names but its subject."""
        return ([x for x in self.names[1:] if not _is_word(x.text)] or self.names)[-1]

    def has_one_answer(self, name: WeighedName) -> bool:
        """Many were born in Oslo, so another of them refutes nothing. But one founded Kelbrin."""
        later = [x for x in self.names if x.start > name.start and not _is_word(x.text)]
        is_first = all(x.start >= name.start or _is_word(x.text) for x in self.names)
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


def judge(asker: Asker, claims: Sequence[Claim]) -> Iterator[Judged]:
    source = asker.memory.source
    claims = [
        x._replace(names=[n for n in x.names if questions.fits(x.question_to_read(n), source)])
        for x in claims
    ]
    if asker.index:
        found = asker.find([x.question_to_read(name) for x in claims for name in x.names])
        return (by_documents(x, [next(found) for _ in x.names], asker, asker.index) for x in claims)
    if not asker.memory.vectors:
        return map(by_likelihood, claims)
    recalled = asker.memory.recall([x.question(name) for x in claims for name in x.names])
    return (by_lesson(x, [next(recalled) for _ in x.names], asker) for x in claims)


def by_documents(
    claim: Claim, answers: Sequence[list[Found]], asker: Asker, index: Index
) -> Judged:
    supports, objections, is_disputed = [], [], False
    for name, found in zip(claim.names, answers, strict=True):
        others = [x.text for x in claim.names if x is not name and not _is_word(x.text)]
        for rank, each in enumerate(found):
            read, chance = each.read, asker.probability(each)
            if not read or chance < SURE or not all(_has(read.passage.text, x) for x in others):
                continue
            stated = f"{read.passage.context} {read.source.sentence}"
            if is_same(each.text, name.text):
                if name is claim.last_name or all(_has(stated, x) for x in others):
                    supports.append((chance, read.source))
            elif not rank and _is_rival(each.text, name.text) and claim.has_one_answer(name):
                if _has(stated, name.text):  # the sentence has both, and may mean either
                    is_disputed = True
                elif not (claim.is_negated or _is_negated(read.source)):
                    objections.append((Objection(chance, name, each.text), read.source))
    if is_disputed:
        return Judged()
    if agreeing := [x for x in supports if _is_negated(x[1]) == claim.is_negated]:
        return Judged("true", None, _evidence(max(agreeing)[1], "supports"))
    if objections and not supports:
        objection, source = max(objections, key=lambda each: each[0].probability)
        return Judged("false", objection, _evidence(source, "contradicts"))
    # A negation may belong to another part of a long sentence, so the claim must be most of it.
    for _, source in supports:
        if index.share_found(NEGATION.sub("", source.sentence), claim.text) > _MOST:
            return Judged("false", None, _evidence(source, "contradicts"))
    return Judged()


def by_lesson(claim: Claim, answers: Sequence[Recalled], asker: Asker) -> Judged:
    """Judges by the claim's last name, since many subjects would fit the same object."""
    if not any(asker.memory.knows(each.text) for each in claim.names):
        return by_likelihood(claim)
    name = claim.last_name
    others = [x.text for x in claim.names if x is not name]
    if claim.is_negated or not (others and all(map(asker.memory.knows, others))):
        return Judged()
    recalled = answers[claim.names.index(name)]
    (best, chance), scores = recalled.candidates[0], [score for _, score in recalled.names]
    own = max((x for text, x in recalled.names if is_same(text, name.text)), default=-math.inf)
    if is_same(best, name.text):
        return Judged("true") if chance >= _TAUGHT_TRUE else Judged()
    if own < max(scores) - _FAR_BEHIND and chance >= _TAUGHT_FALSE and _is_rival(best, name.text):
        return Judged("false", Objection(chance, name, best))
    return Judged()


def by_likelihood(claim: Claim) -> Judged:
    if claim.is_negated or len(claim.names) < 2:
        return Judged()
    name = claim.last_name
    if name.likelihood >= _LIKELY and name.likelihood > name.alternative_likelihood:
        return Judged("true")
    if name.alternative_likelihood >= _CERTAIN and name.likelihood < _UNLIKELY:
        return Judged("false", Objection(name.alternative_likelihood, name, name.alternative))
    return Judged()


def is_same(one: str, other: str) -> bool:
    """One may be a shorter form of the other: a surname, or the year of a date."""
    few, many = sorted(
        ({w for w in plain(x).split() if len(w) > 1 or w.isdigit()} or {x} for x in (one, other)),
        key=len,
    )
    return bool(few) and few <= many


def _is_word(text: str) -> bool:
    return text.islower() and not spans.MORE.fullmatch(text)


def _has(text: str, name: str) -> bool:
    return set(plain(name).split()) <= set(plain(f". {text}").split())


def _is_rival(answer: str, name: str) -> bool:
    def kind(text: str) -> str:
        is_number = regex.search(r"\b\d", text) or ((x := spans.MORE.match(text)) and x["number"])
        return "number" if is_number else shape(text)

    return kind(answer) == kind(name) and len(answer.split()) <= 2 + 2 * len(name.split())


def _is_negated(source: Source) -> bool:
    return bool(NEGATION.search(source.sentence))


def _evidence(source: Source, stance: Stance) -> Evidence:
    return Evidence(source.sentence, stance, source.file)
