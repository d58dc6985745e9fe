"""Finds statements that say the same thing of another name, or that deny each other.

Two wordings are about the same thing if, but for one span, they have the same names and the same
words in any order.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from data_prep.facts.fact import NEGATION
from data_prep.matching.stems import stem
from data_prep.matching.stop_words import stop_words
from data_prep.matching.words import per_million
from kgplm_jax.lessons.statement import (
    FUNCTION_WORD,
    Statement,
    Wording,
    spans_of,
    split_context,
    text_of,
)

_RELATED, _MOST_RELATED = 2, 200  # earlier statements for each new one, and in all
_COMPARED = 50  # of the earlier statements that have a name
_LONGEST = 40  # parts of a wording; the work grows with the square
_WORD = re.compile(r"\w+")

Frame = tuple[frozenset[str], frozenset[str]]  # the other names, and the stems of the other words


class Said(NamedTuple):
    document: str
    text: str


Pair = tuple[Said, Said]


def with_status(
    statements: Sequence[Statement], before: Sequence[Statement]
) -> tuple[list[Statement], list[Pair]]:
    """Compares the statements with those of their documents' earlier versions.

    Returns them with their status, and each old wording with the one that corrects it.
    """
    before = [each for each in before if not each.answer]
    old, new = (
        {_said(x, each) for x in own for each in x.wordings} for own in (before, statements)
    )
    outdated = {
        (x.document, frame): _said(x, wording)
        for x in before
        if new.isdisjoint(_said(x, wording) for wording in x.wordings)
        for wording in reversed(x.wordings)
        for frame, _, _ in _frames(wording)
    }
    found, corrections = [], []
    for x in statements:
        pairs = (
            (outdated[x.document, frame], _said(x, wording))
            for wording in x.wordings
            for frame, _, _ in _frames(wording)
            if (x.document, frame) in outdated
        )
        if old.issuperset(_said(x, wording) for wording in x.wordings):
            x = x._replace(status="kept")
        elif pair := next(pairs, None):
            x = x._replace(status="corrected")
            corrections.append(pair)
        found.append(x)
    return found, corrections


def contradictions(statements: Sequence[Statement]) -> list[Pair]:
    """Returns pairs that differ in a negation or, in two documents, in what they say of a subject.

    Within one document, that is usually a list.
    """
    statements = [each for each in statements if not each.answer]
    seen: dict[Frame, dict[tuple[str, bool], Said]] = defaultdict(dict)
    stated: dict[tuple[Frame, str], set[str]] = defaultdict(set)
    for x in statements:
        wording = x.wordings[0]
        is_negated = bool(NEGATION.search(text_of(p for p in wording if isinstance(p, str))))
        for frame, name, is_subject in _frames(wording):
            # A line like "Author: Ann Berg" is about its own document.
            if frame[0] and not is_subject and text_of(wording).endswith((".", "!")):
                seen[frame].setdefault((name, is_negated), _said(x, wording))
                stated[frame, x.document].add(name)
    found: dict[Pair, None] = {}
    for frame, own in seen.items():
        ((name, is_negated), first), *others = own.items()
        documents = {said.document for _, said in others}
        rivals = {
            x for x in documents if stated[frame, first.document].isdisjoint(stated[frame, x])
        }
        for (other, other_is_negated), said in others:
            is_rival = said.document in rivals
            if other == name or (is_rival and not (is_negated or other_is_negated)):
                found[first, said] = None
    return list(found)


def related(statements: Sequence[Statement]) -> list[Pair]:
    """Pairs new statements with the kept ones that have one of their names, and are most alike.

    No rule can tell whether one outdates the other in different words. A reader can.
    """
    statements = [each for each in statements if not each.answer]
    by_name: dict[str, list[tuple[Said, set[str]]]] = defaultdict(list)
    for x in (each for each in statements if each.status == "kept"):
        own = _said(x, x.wordings[0]), _stems(x.wordings[0])
        for name in _names(x.wordings[0]):
            by_name[name].append(own)
    found = []
    for x in (each for each in statements if each.status == "new"):
        new, stems = _said(x, x.wordings[0]), _stems(x.wordings[0])
        near = {
            old: own for name in _names(x.wordings[0]) for old, own in by_name[name][:_COMPARED]
        }
        shared = [(len(stems & own), old) for old, own in near.items() if old[0] != new.document]
        found += [(count, old, new) for count, old in sorted(shared, reverse=True)[:_RELATED]]
    return [(old, new) for _, old, new in sorted(found, reverse=True)[:_MOST_RELATED]]


def _names(wording: Wording) -> set[str]:
    return {each.text for each in spans_of(wording) if each.type not in ("date", "number")}


def _stems(wording: Wording) -> set[str]:
    words = _WORD.findall(text_of(wording).casefold())
    return {stem(word) for word in words if word not in stop_words("en")}


def _said(statement: Statement, wording: Wording) -> Said:
    return Said(statement.document, text_of(wording))


def _frames(wording: Wording) -> Iterator[tuple[Frame, str, bool]]:
    """Yields the frame around each span, the span's text, and whether it comes first.

    A title counts as a name only if the sentence has no other.
    """
    front, own = split_context(wording)
    context = spans_of(front)
    spans = [each for each in spans_of(own) if each.type != "term"]
    # Documents may cut the same words into other spans, so a frame goes by letter case.
    for n, span in enumerate(spans if len(own) <= _LONGEST else ()):
        rest = NEGATION.sub(" ", " ".join(text_of([x]) for x in own if x is not span))
        others = spans[:n] + spans[n + 1 :]
        names = {
            x.casefold()
            for x in _WORD.findall(" ".join(each.text for each in others or context))
            if not x.islower()
        }
        words = (x for x in _WORD.findall(rest.casefold()) if x not in names)
        stems = {
            stem(x) for x in words if x not in stop_words("en") or per_million(x) < FUNCTION_WORD
        }
        yield (frozenset(names), frozenset(stems)), span.text.casefold(), n == 0 and bool(others)
