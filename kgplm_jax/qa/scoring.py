"""Exact match and F1, as in the official MRQA and SQuAD 1.1/2.0 scorers. Does not import JAX."""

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
    end: int = 0  # where the text ends in the context

    def answer(self, may_abstain: bool) -> str:
        return "" if may_abstain and self.no_answer_margin > 0 else self.text


def scores(
    found: Sequence[PredictedAnswer], gold: Sequence[Sequence[str]], unanswerable: bool
) -> dict[str, float]:
    """Returns EM and F1 in percent. With `unanswerable`: at threshold 0 and at the best one."""
    pairs = zip(found, gold, strict=True)
    answering = np.array([_compare(each.text, own, unanswerable) for each, own in pairs])
    if not unanswerable:
        return _percent(answering) | {"questions": len(found)}
    abstaining = np.array([_compare("", own, unanswerable) for own in gold])
    margins = np.array([each.no_answer_margin for each in found])
    results = _percent(np.where(margins[:, None] > 0, abstaining, answering))

    # A threshold answers every question whose margin is at most that, so ties stay together.
    order = margins.argsort(kind="stable")
    gains = np.concatenate([np.zeros((1, 2)), (answering - abstaining)[order].cumsum(0)])
    finite = np.append(margins[np.isfinite(margins)], 0)
    thresholds = np.unique(np.append(finite, finite.min() - 1))
    totals = abstaining.sum(0) + gains[margins[order].searchsorted(thresholds, "right")]
    for metric, total in zip(METRICS, totals.T, strict=True):
        results[f"best_{metric}"] = float(100 * total.max() / len(found))
        results[f"best_{metric}_threshold"] = float(thresholds[total.argmax()])
    return results | {"questions": len(found)}


def _percent(values: np.ndarray) -> dict[str, float]:
    return dict(zip(METRICS, (100 * values.mean(0)).tolist(), strict=True))


def _compare(answer: str, gold: Sequence[str], unanswerable: bool) -> tuple[float, float]:
    predicted, references = words(answer), [words(each) for each in gold]
    if unanswerable:
        references = [each for each in references if each] or [[]]
        if not predicted:  # two empty answers match here, but have an F1 of 0 in the other scorers
            return (float(predicted in references),) * 2
    return float(predicted in references), max(_f1(predicted, each) for each in references)


def _f1(predicted: list[str], reference: list[str]) -> float:
    shared = (collections.Counter(predicted) & collections.Counter(reference)).total()
    return 2 * shared / (len(predicted) + len(reference)) if shared else 0.0


def words(text: str) -> list[str]:
    """Returns the words that the scorers compare: lower case, without punctuation or articles."""
    return _ARTICLES.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split()
