"""Finds the sentence of a corpus that best supports or contradicts a claim."""

import logging
import re
from collections.abc import Sequence
from typing import Literal

from data_prep.documents.document import Sentence
from data_prep.matching.stop_words import stop_words
from kgplm_jax.fact_check.checked import Checked, Evidence
from kgplm_jax.facts.false_answers import mentions

_RETRIEVED = 20
_STEM = 4  # words that start with the same letters count as the same
_PRONOUN = re.compile(r"(he|she|it|they|his|her|its|their)\b", re.IGNORECASE)
_NEGATION = re.compile(r"\b(not|no|never|neither|nor|cannot)\b|n['’]t\b", re.IGNORECASE)


class EvidenceFinder:
    def __init__(self, sentences: Sequence[Sentence], language: str = "en") -> None:
        import bm25s  # here, because importing it starts JAX's backend

        logging.getLogger("bm25s").setLevel(logging.WARNING)  # it sets itself to DEBUG
        self.texts, self.stop_words = (
            [" ".join(each.text.split()) for each in sentences],
            stop_words(language),
        )
        # A sentence that opens with "She" is about the name that opened its paragraph.
        self.resolved = [
            f"{each.topic[0]} {text}" if each.topic and _PRONOUN.match(text) else text
            for each, text in zip(sentences, self.texts, strict=True)
        ]
        self._index = bm25s.BM25()
        self._index.index(list(map(_words, self.resolved)), show_progress=False)

    def find(self, checked: Checked, names: Sequence[str]) -> Evidence | None:
        """Of BM25's best sentences, prefers one with a stance, then one with more of the names."""
        if not (words := _words(checked.text)):
            return None
        scores = self._index.get_scores(words)
        best = [n for n in (-scores).argsort(kind="stable")[:_RETRIEVED] if scores[n] > 0]
        stances = {n: self._stance(checked, names, self.resolved[n]) for n in best}

        def merit(number: int) -> tuple[bool, int]:
            found = sum(mentions(self.resolved[number], name) for name in names)
            return stances[number] != "related", found

        return Evidence(self.texts[n := max(best, key=merit)], stances[n]) if best else None

    def _stance(
        self, checked: Checked, names: Sequence[str], text: str
    ) -> Literal["supports", "contradicts", "related"]:
        """A stance needs two names, and one of the claim's other words if it has any."""
        others = set(_words(checked.text)) - set(_words(" ".join(names))) - self.stop_words
        stems = {word[:_STEM] for word in others if len(word) > 1}
        if len(names) < 2 or (stems and not stems & {word[:_STEM] for word in _words(text)}):
            return "related"
        missing = [name for name in names if not mentions(text, name)]
        is_negated, text_is_negated = (bool(_NEGATION.search(x)) for x in (checked.text, text))
        if not missing:
            return "supports" if is_negated == text_is_negated else "contradicts"
        repairs = [(each.text, each.alternative) for each in checked.names]
        repairs += [(each.text, each.repair) for each in checked.suspects]
        is_replaced = any([old] == missing and new and mentions(text, new) for old, new in repairs)
        return "contradicts" if is_replaced and not (is_negated or text_is_negated) else "related"


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())
