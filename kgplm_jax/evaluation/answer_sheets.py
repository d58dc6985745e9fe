"""The answers to several sets of questions: their scores, and their files. No JAX here."""

import statistics
from typing import NamedTuple

import numpy as np

from kgplm_jax.data.qa_sets import QuestionSet
from kgplm_jax.evaluation import answer_scores
from kgplm_jax.evaluation.answer_scores import METRICS, Found
from kgplm_jax.workdir import Results, Workdir, write_json


class Sheet(NamedTuple):
    questions: QuestionSet
    found: list[Found]

    def scores(self, among: np.ndarray | bool = True) -> dict[str, float]:
        unanswerable = self.questions.notes.has_unanswerable
        numbers = np.flatnonzero(scored(self.questions) & among).tolist()
        if not numbers:
            return {"questions": len(self.found)}
        gold = self.questions.questions["answers"].take(numbers).to_pylist()
        return answer_scores.scores([self.found[n] for n in numbers], gold, unanswerable)


def scored(questions: QuestionSet) -> np.ndarray:
    """Whether each question's right answer is known, be it "none"."""
    notes = questions.notes
    return questions.column("has_answer") | (notes.has_unanswerable and notes.has_answers)


def results(sheets: list[Sheet], halves: bool = False) -> Results:
    """With `halves`, a set's own name stands for the half that chose nothing."""
    found, reported = {}, []
    for sheet in sheets:
        name, selects = sheet.questions.name, sheet.questions.column("selects")
        found[name] = sheet.scores(~selects if halves else True)
        reported += [found[name]] if "f1" in found[name] else []
        if halves:
            found |= {f"{name}/selection": sheet.scores(selects), f"{name}/whole": sheet.scores()}
    if len(reported) > 1:
        counts = [each["questions"] for each in reported]
        for name, weights in (("mean", None), ("pooled", counts)):
            means = {m: statistics.fmean([each[m] for each in reported], weights) for m in METRICS}
            found[name] = means | {"questions": sum(counts)}
    return found


def save(sheets: list[Sheet], workdir: Workdir) -> None:
    """`{question id: answer}`, which the official scorers read."""
    for questions, found in sheets:
        answers = (each.answer(questions.notes.has_unanswerable) for each in found)
        write_json(
            workdir.predictions(questions.name if len(sheets) > 1 else "", ".json"),
            dict(zip(questions.questions["id"].to_pylist(), answers, strict=True)),
        )
