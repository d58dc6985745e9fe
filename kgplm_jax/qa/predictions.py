"""The answers to several sets of questions: their scores, and their files. No JAX here."""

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
    """Whether each question's right answer is known, be it "none"."""
    notes = questions.notes
    return questions.column("has_answer") | (notes.has_unanswerable and notes.has_answers)


def results(sets: list[AnsweredSet], halves: bool = False) -> Results:
    """With `halves`, a set's own name stands for the half that chose nothing."""
    found, reported = {}, []
    for each_set in sets:
        name, selects = each_set.questions.name, each_set.questions.column("selects")
        found[name] = each_set.scores(~selects if halves else True)
        reported += [found[name]] if "f1" in found[name] else []
        if halves:
            found |= {
                f"{name}/selection": each_set.scores(selects),
                f"{name}/whole": each_set.scores(),
            }
    if len(reported) > 1:
        counts = [each["questions"] for each in reported]
        for name, weights in (("mean", None), ("pooled", counts)):
            means = {m: statistics.fmean([each[m] for each in reported], weights) for m in METRICS}
            found[name] = means | {"questions": sum(counts)}
    return found


def files(sets: list[AnsweredSet]) -> dict[str, dict[str, str]]:
    """A file of `{question id: answer}` for each set, which the official scorers read."""
    by_set = {}
    for questions, found in sets:
        answers = (each.answer(questions.notes.has_unanswerable) for each in found)
        ids = questions.questions["id"].to_pylist()
        by_set[questions.name] = dict(zip(ids, answers, strict=True))
    return predictions_files(by_set, ".json")
