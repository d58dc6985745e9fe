"""Turns a wording into one training example: a question, and the span that answers it.

A model that always sees a fact in one sentence learns to complete that sentence, not the fact. So
an example may lose words, or be put as a question. Its words always keep their order.
"""

import itertools
import re
from typing import NamedTuple

import numpy as np

from kgplm_jax.teaching.statements.statement import MarkedSpan, Wording, must_stay_whole

# The chance of each change.
_AS_QUESTION = 0.2
_CUE_IS_SUBJECT = 0.5
_DROPPED_WORD = 0.15
_NEAR = 3  # at most this many words stay on each side of a span, or one more before the later span
_MOST_WORDS = 40  # on each side of the answer
_ROLE = re.compile(r"by|of|to|from|than|['’]s")  # words that say who did what
_WORD = re.compile(r"\s*(?:\w[\w-]*|['’]s|\S)")


class Example(NamedTuple):
    before: Wording
    answer: MarkedSpan
    after: Wording


def draw(wording: Wording, at: int, shortened: float, random: np.random.Generator) -> Example:
    """The answer is `wording[at]`. It is `shortened` with that chance."""
    words, answer = _words(wording, at)
    keep = range(max(0, answer - _MOST_WORDS), min(len(words), answer + _MOST_WORDS + 1))
    kept = list(keep)
    if must_stay_whole(wording):
        kept = list(range(len(words)))
    elif random.random() < shortened:
        kept = _around(words, answer, random) or kept
    before, after = (
        tuple(part for n in kept if is_side(n) for part in words[n])
        for is_side in (answer.__gt__, answer.__lt__)
    )
    space, span = words[answer]
    assert isinstance(span, MarkedSpan)
    if random.random() < _AS_QUESTION:
        after = after[:-1] if after[-1:] == (".",) else after
        word = ("which", "what", "who")[random.integers(3)] if span.type != "date" else "when"
        before, after = (*before, space, word if before else word.title(), *after, "?"), (".",)
        space = " "
    return Example(_trimmed((*before, space)), span, after)


def _trimmed(parts: Wording) -> Wording:
    """Removes the spaces and the punctuation that a shortened text starts with."""
    rest = tuple(
        itertools.dropwhile(lambda x: isinstance(x, str) and not x.strip(" ,.;:)!'’s"), parts)
    )
    return (rest[0].lstrip(), *rest[1:]) if rest and isinstance(rest[0], str) else rest


def _words(wording: Wording, at: int) -> tuple[list[Wording], int]:
    """Returns words as (text,) and spans as (space, span), and the place of `wording[at]`."""
    words: list[Wording] = []
    space, answer = "", 0
    for number, part in enumerate(wording):
        if isinstance(part, MarkedSpan):
            answer = len(words) if number == at else answer
            words.append((space, part))
            space = ""
        elif part:
            words += [(word,) for word in _WORD.findall(space + part)]
            space = " " * part.endswith(" ")
    return words, answer


def _around(words: list[Wording], answer: int, random: np.random.Generator) -> list[int]:
    """Keeps the answer, another span as the cue, and some words beside each."""
    others = [n for n, word in enumerate(words) if len(word) > 1 and n != answer]
    if not others:
        return []
    nearness = 1 / np.abs(np.array(others) - answer)
    is_subject = random.random() < _CUE_IS_SUBJECT
    cue = others[0] if is_subject else int(random.choice(others, p=nearness / nearness.sum()))
    first, last = sorted((cue, answer))
    reach = random.integers([0, 1, 2, 0], [_NEAR, _NEAR + 1, _NEAR + 2, _NEAR + 1])
    near = {
        *range(first - reach[0], first + reach[1] + 1),
        *range(last - reach[2], last + reach[3] + 1),
    }
    # A phrase that leads up to the later span stays with it, even if a list comes between.
    start = last
    while start - 1 > first and (
        start - 1 in others or str(words[start - 1][0]).strip() in (",", "and")
    ):
        start -= 1
    near |= {*range(start - reach[2], start)}
    kept = {cue, answer, *[len(words) - 1] * (words[-1] == (".",))}
    for n, word in enumerate(words):
        is_role = _ROLE.fullmatch(str(word[0]).strip())
        dropped = 0 if is_role else 0.5 if n in others else _DROPPED_WORD
        is_linked = is_role and first < n < last and n - 1 in kept
        if is_linked or (n in near and random.random() >= dropped):
            kept.add(n)
    return sorted(kept)
