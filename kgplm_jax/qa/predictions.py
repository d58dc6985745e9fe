"""Scores the predicted answers, and formats them as files. Does not import JAX."""

import statistics
from typing import NamedTuple

import numpy as np

from kgplm_jax.qa import scoring
from kgplm_jax.qa.datasets import QuestionSet
from kgplm_jax.qa.scoring import METRICS, PredictedAnswer
from kgplm_jax.workdir.folder import Results, predictions_files


class AnsweredSet(NamedTuple):
    questions: QuestionSet
    found: list[PredictedAnswer]

    def scores(self, among: np.ndarray | bool = True) -> dict[str, float]:
        unanswerable = self.questions.notes.has_unanswerable
        numbers = np.flatnonzero(scored(self.questions) & among).tolist()
        if not numbers:
            return {"questions": len(self.found)}
        gold = self.questions.questions["answers"].take(numbers).to_pylist()
        return scoring.scores([self.found[n] for n in numbers], gold, unanswerable)


def scored(questions: QuestionSet) -> np.ndarray:
    """Marks the questions that can be scored: those with an answer or known to have none."""
    return questions.column("has_answer") | questions.unanswerable


def results(
    sets: list[AnsweredSet], halves: bool = False, seen: dict[str, np.ndarray] | None = None
) -> Results:
    """Scores each set. With `halves`, its plain name holds the half not used for selection.

    `seen` marks the questions that were also trained on.
    """
    found, reported = {}, []
    for answered in sets:
        name, selects = answered.questions.name, answered.questions.column("selects")
        found[name] = answered.scores(~selects if halves else True)
        reported += [found[name]] if "f1" in found[name] else []
        if (
            seen
            and seen[name].any()
            and (unseen := ~seen[name] & (~selects if halves else True)).any()
        ):
            found[f"{name}/unseen"] = answered.scores(unseen)
        if halves:
            found[f"{name}/selection"] = answered.scores(selects)
            found[f"{name}/whole"] = answered.scores()
    if len(reported) > 1:
        counts = [each["questions"] for each in reported]
        for name, weights in (("mean", None), ("pooled", counts)):
            means = {m: statistics.fmean([each[m] for each in reported], weights) for m in METRICS}
            found[name] = means | {"questions": sum(counts)}
    return found


def files(sets: list[AnsweredSet]) -> dict[str, dict[str, str]]:
    """Returns a file of `{question id: answer}` for each set, in the official scorers' format."""
    by_set = {}
    for questions, found in sets:
        answers = (each.answer(questions.notes.has_unanswerable) for each in found)
        ids = questions.questions["id"].to_pylist()
        by_set[questions.name] = dict(zip(ids, answers, strict=True))
    return predictions_files(by_set, ".json")
