"""What `teach` also measures: whole answers, and beliefs near the lesson."""

from collections.abc import Sequence

import numpy as np

from data_prep.facts.fact import Facts
from data_prep.matching.terms import is_english
from kgplm_jax.asking import names, questions
from kgplm_jax.asking.memory import Memory
from kgplm_jax.asking.names import Names
from kgplm_jax.asking.questions import Question
from kgplm_jax.asking.vectors import NameVectors
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.lessons import quiz
from kgplm_jax.lessons.lesson import Lesson
from kgplm_jax.models.heads import KgPLM
from kgplm_jax.pretraining.probes import Measurement, Probes
from kgplm_jax.pretraining.retention import built_in
from kgplm_jax.probing.lama import ProbeAnswer
from kgplm_jax.reporting.stored import Control
from kgplm_jax.teaching import name_vectors, nearby
from kgplm_jax.teaching.rows import StatementRows
from kgplm_jax.teaching.settings import TeachSettings
from kgplm_jax.training.loop import Evaluation


class TeachProbes(Probes):
    """Asks the sets about the lesson as `ask` would, and judges them by those answers.

    That needs the name vectors, so the last ones are kept for the run.
    """

    def __init__(
        self,
        config: TeachSettings,
        facts: Facts | None,
        source: Pretrained,
        control: Control | None,
        names: Names,
        lesson: Lesson | None,
        rows: StatementRows | None,
    ) -> None:
        facts = quiz.joined(lesson.held_out, lesson.keyword_sets, facts) if lesson else facts
        super().__init__(config.probe, facts, source, control)
        self.source, self.names, self.rows = source, names, rows
        statements = lesson.statements if lesson and is_english(config.data.language) else ()
        self.calibrating = quiz.keyword_questions(statements, 0)
        self.vectors: NameVectors | None = None
        self._beliefs: nearby.NearbyBeliefs | None = None
        self._asked: dict[str, Sequence[Question]] = {}
        for name, own in facts.sets.items() if facts else ():
            asked = [Question(fact.question, fact.answers) for fact in own]
            if name not in (built_in.FACTS_SET, quiz.TRAINED):
                self._asked[name] = [each for each in asked if questions.fits(each, source)]

    def evaluations(self) -> list[Evaluation]:
        return [Evaluation(self.score, self.every)]

    def _memory(self, model: KgPLM, step: int) -> Memory:
        if not step:  # a model that was never taught chooses among the same names
            own = Memory.of_export(self.source, model) if names.was_taught(self.source) else None
            return own or Memory(self.source, model, Names(self.names.names))
        memory = Memory(self.source, model, self.names)
        if self.rows and self.names.masks:
            memory.vectors = name_vectors.fit(model, self.rows, self.names)
            memory.vectors = name_vectors.calibrated(memory, memory.vectors, self.calibrating)
        self.vectors = memory.vectors
        return memory

    def measure(self, model: KgPLM, step: int) -> Measurement:
        now, memory = super().measure(model, step), self._memory(model, step)
        found = {
            name: [
                ProbeAnswer(x.text, x.answers[0], best.text, x.is_answered_by(best.text))
                for x, ((best, *_), *_) in zip(own, memory.recall(own), strict=True)
            ]
            for name, own in self._asked.items()
        }
        if self.general:
            self._beliefs = self._beliefs or nearby.NearbyBeliefs(
                self.names.names, self.source, model
            )
            found[quiz.NEARBY] = self._beliefs.answers(model)
        for name, answers in (each for each in found.items() if each[1]):
            metric = "held" if name == quiz.NEARBY else "asked"
            now.examples[name] = answers
            now.results.setdefault(name, {})[metric] = 100 * float(
                np.mean([x.right for x in answers])
            )
        return now
