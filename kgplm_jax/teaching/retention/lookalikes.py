"""Makes ordinary text that looks like the reworded text that is being taught.

Reworded passages are short, and so are questions about old facts. If only whole sentences are
replayed, a model learns that every short text is about the new facts, and forgets old ones there.
"""

import itertools
from collections.abc import Sequence

import numpy as np
import regex

from kgplm_jax.teaching.passages import MarkedSpan, Passage, text_of
from kgplm_jax.teaching.rewording import reword

_REWORDED, _SWAPPED = 2, 3  # texts of each kind, for each ordinary sentence with names
_NAME = regex.compile(r"\b((?:\p{Lu}[\w'-]+|\d\w*)(?: \p{Lu}[\w'-]+)*)")


def added_to(sentences: Sequence[str], lesson: Sequence[Passage]) -> list[str]:
    """Returns the sentences, reworded copies, and taught passages with the sentences' names."""
    random = np.random.default_rng(0)
    words = {word for text in sentences for word in text.split() if word.islower()}
    marked = (_with_names(text, words) for text in sentences)
    named, patterns = ([e for e in each if len(e.spans) > 1] for each in (marked, lesson))
    texts = [*sentences, *(text_of(reword(each, random)) for each in named * _REWORDED)]
    for each in named * _SWAPPED if patterns else ():
        names = itertools.cycle(each.spans[n] for n in random.permutation(len(each.spans)))
        parts = reword(patterns[random.integers(len(patterns))], random)
        texts.append(
            text_of(next(names) if isinstance(part, MarkedSpan) else part for part in parts)
        )
    return [texts[number] for number in random.permutation(len(texts))]


def _with_names(text: str, lower_case_words: set[str]) -> Passage:
    """Marks numbers and capitalized words. A first word that occurs in lower case is no name."""
    first = text.partition(" ")[0]
    start = len(first) if first.lower() in lower_case_words else 0
    pieces = _NAME.split(text[start:])
    pieces[0] = text[:start] + pieces[0]
    return Passage(tuple(MarkedSpan(p) if n % 2 else p for n, p in enumerate(pieces) if p), 0, 0)
