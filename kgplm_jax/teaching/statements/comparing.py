"""Finds statements that say the same thing of another name, or that deny each other.

Two wordings are about the same thing if, but for one span, they have the same names and the same
words in any order.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from data_prep.matching.stop_words import stop_words
from data_prep.matching.words import per_million
from kgplm_jax.facts.fact import NEGATION
from kgplm_jax.teaching.statements.statement import (
    FUNCTION_WORD,
    Statement,
    Wording,
    spans_of,
    split_context,
    text_of,
)

_STEM = 4  # letters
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
        for (other, other_is_negated), said in others:
            is_rival = stated[frame, first.document].isdisjoint(stated[frame, said.document])
            if other == name or (is_rival and not (is_negated or other_is_negated)):
                found[first, said] = None
    return list(found)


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
            x[:_STEM] for x in words if x not in stop_words("en") or per_million(x) < FUNCTION_WORD
        }
        yield (frozenset(names), frozenset(stems)), span.text.casefold(), n == 0 and bool(others)
