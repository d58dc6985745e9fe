"""Finds the sentence of a corpus that best supports or contradicts a claim."""

import re
from collections.abc import Sequence

import bm25s

from kgplm_jax.fact_check.checked import Checked, Evidence
from kgplm_jax.fact_check.names import mentions
from kgplm_jax.passages.reading import Passage

_RETRIEVED = 20


class EvidenceFinder:
    def __init__(self, sentences: Sequence[Passage]) -> None:
        self.texts = [each.text for each in sentences]
        # A sentence that says "she" is found by the name that its paragraph is about.
        self.indexed = [
            f"{each.topic.text} {each.text}"
            if each.topic and each.topic.text not in each.text
            else each.text
            for each in sentences
        ]
        self._index = bm25s.BM25()
        self._index.index(list(map(_words, self.indexed)), show_progress=False)

    def find(self, checked: Checked, names: Sequence[str]) -> Evidence | None:
        """Of BM25's best sentences, takes the first that has a stance, or else the first."""
        if not (words := _words(checked.text)):
            return None
        scores = self._index.get_scores(words)
        best = [n for n in (-scores).argsort(kind="stable")[:_RETRIEVED] if scores[n] > 0]
        repairs = [(each.text, each.alternative) for each in checked.names if each.alternative]
        repairs += [(each.text, each.repair) for each in checked.suspects if each.repair]
        for number in best if len(names) > 1 else ():
            if all(mentions(self.indexed[number], name) for name in names):
                return Evidence(self.texts[number], "supports")
        for number in best if len(names) > 1 else ():
            text = self.indexed[number]
            missing = [name for name in names if not mentions(text, name)]
            if any([old] == missing and mentions(text, new) for old, new in repairs):
                return Evidence(self.texts[number], "contradicts")
        return Evidence(self.texts[best[0]], "related") if best else None


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())
