"""Exact match and F1, as the scorers of MRQA, SQuAD 1.1 and SQuAD 2.0 define them. No JAX here."""

import collections
import re
import string
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(a|an|the)\b")
METRICS = ("exact_match", "f1")


class PredictedAnswer(NamedTuple):
    text: str
    no_answer_margin: float = -np.inf  # by how much "no answer" outscores the text

    def answer(self, may_abstain: bool) -> str:
        return "" if may_abstain and self.no_answer_margin > 0 else self.text


def scores(
    found: Sequence[PredictedAnswer], gold: Sequence[Sequence[str]], unanswerable: bool
) -> dict[str, float]:
    """In percent. With `unanswerable` questions: at threshold 0, and at the best threshold."""
    pairs = zip(found, gold, strict=True)
    answering = np.array([_compare(each.text, own, unanswerable) for each, own in pairs])
    if not unanswerable:
        return _percent(answering) | {"questions": len(found)}
    silent = np.array([_compare("", own, unanswerable) for own in gold])
    margins = np.array([each.no_answer_margin for each in found])
    results = _percent(np.where(margins[:, None] > 0, silent, answering))

    # A threshold answers all questions of no more doubt, so it cannot part equal ones.
    order = margins.argsort(kind="stable")
    gains = np.concatenate([np.zeros((1, 2)), (answering - silent)[order].cumsum(0)])
    finite = np.append(margins[np.isfinite(margins)], 0)
    thresholds = np.unique(np.append(finite, finite.min() - 1))
    totals = silent.sum(0) + gains[margins[order].searchsorted(thresholds, "right")]
    for metric, total in zip(METRICS, totals.T, strict=True):
        results[f"best_{metric}"] = float(100 * total.max() / len(found))
        results[f"best_{metric}_threshold"] = float(thresholds[total.argmax()])
    return results | {"questions": len(found)}


def _percent(values: np.ndarray) -> dict[str, float]:
    return dict(zip(METRICS, (100 * values.mean(0)).tolist(), strict=True))


def _compare(answer: str, gold: Sequence[str], unanswerable: bool) -> tuple[float, float]:
    ours, theirs = _words(answer), [_words(each) for each in gold]
    if unanswerable:
        theirs = [each for each in theirs if each] or [[]]
        if not ours:  # two empty answers agree here, and have an F1 of 0 in the other scorers
            return (float(ours in theirs),) * 2
    return float(ours in theirs), max(_f1(ours, each) for each in theirs)


def _f1(ours: list[str], theirs: list[str]) -> float:
    shared = (collections.Counter(ours) & collections.Counter(theirs)).total()
    return 2 * shared / (len(ours) + len(theirs)) if shared else 0.0


def _words(text: str) -> list[str]:
    return _ARTICLES.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split()
