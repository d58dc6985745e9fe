"""Rewords a passage by picking a few of its spans and putting them in another order.

A model that always sees a fact in one sentence learns to complete that sentence, not the fact.
The result is often not grammatical, but it keeps the words around each span, which tend to name
its relation: "Orla Venmark, an engineer, was born in Oslo" may give "Orla Venmark born in Oslo."
"""

from typing import NamedTuple

import numpy as np

from kgplm_jax.teaching.passages import MarkedSpan, Parts, Passage

_MOST_SPANS, _MOST_BEFORE, _MOST_NEARBY = 3, 6, 3  # spans, and words beside one
_PRONOUNS = {"he", "his", "him", "she", "her", "it", "its", "they", "their", "them"}

# The chance of each change.
_WITH_FIRST_SPAN = 0.5  # it is often the subject of the passage's facts
_OPENING_WORDS = 0.3
_OTHER_WORDS = 0.3  # the two spans are linked by the first one's words
_WORDS_AFTER = 0.4
_DROPPED_WORD = 0.2
_SHUFFLED_WORDS = 0.3


class _Phrase(NamedTuple):
    before: list[str]
    span: MarkedSpan
    after: list[str]


def reword(passage: Passage, random: np.random.Generator) -> Parts:
    phrases = _phrases(passage)
    if len(phrases) < 2:
        return passage.parts
    order = random.permutation(len(phrases)).tolist()
    if random.random() < _WITH_FIRST_SPAN:
        order.remove(0)
        order.insert(random.integers(2), 0)
    count = random.integers(2, min(len(phrases), _MOST_SPANS) + 1)
    first, *others = (phrases[number] for number in order[:count])
    parts: list[str | MarkedSpan] = [first.span]
    if first.before and random.random() < _OPENING_WORDS:
        opening = " ".join(first.before[-random.integers(1, _MOST_NEARBY + 1) :])
        parts.insert(0, f"{opening} ".lstrip(",.;:) "))
    for each in others:
        borrows = first.before and (not each.before or random.random() < _OTHER_WORDS)
        parts += [" ".join(["", *_link(first if borrows else each, random), ""]), each.span]
    return (*parts, ".")


def _phrases(passage: Passage) -> list[_Phrase]:
    """Returns each span with the words around it. A pronoun adds the passage's topic."""
    spans, gaps = [], [list[str]()]
    for part in passage.parts:
        if isinstance(part, MarkedSpan):
            spans.append(part)
            gaps.append([])
        else:
            gaps[-1] += part.split()
    phrases = list(map(_Phrase, gaps, spans, gaps[1:]))
    has_pronoun = any(word.lower() in _PRONOUNS for gap in gaps for word in gap)
    if passage.topic and has_pronoun and all(span.text != passage.topic.text for span in spans):
        phrases.insert(0, _Phrase([], passage.topic, []))
    return phrases


def _link(phrase: _Phrase, random: np.random.Generator) -> list[str]:
    words = phrase.before[-_MOST_BEFORE:]
    if random.random() < _WORDS_AFTER:
        words += phrase.after[: random.integers(1, _MOST_NEARBY + 1)]
    words = [word for word in words if random.random() >= _DROPPED_WORD]
    if random.random() < _SHUFFLED_WORDS:
        words = [words[number].strip(",.;:") for number in random.permutation(len(words))]
    return list(filter(None, words))
