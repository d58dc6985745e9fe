"""What the recipe also measures: ordinary text, whole answers, and beliefs near the lesson."""

from collections.abc import Sequence

import numpy as np

from kgplm_jax.asking import names, questions
from kgplm_jax.asking.memory import Memory
from kgplm_jax.asking.names import Names
from kgplm_jax.asking.questions import Question
from kgplm_jax.asking.vectors import NameVectors
from kgplm_jax.facts.fact import Facts
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.models.heads import KgPLM
from kgplm_jax.pretraining.probes import Measurement, Probes
from kgplm_jax.probing.lama import ProbeAnswer
from kgplm_jax.teaching import name_vectors, quiz
from kgplm_jax.teaching.retention import built_in, nearby
from kgplm_jax.teaching.retention.general_loss import GeneralLoss
from kgplm_jax.teaching.rows import StatementRows
from kgplm_jax.teaching.settings import RecipeProbeConfig
from kgplm_jax.training.loop import Evaluation


class GeneralProbes(Probes):
    def __init__(self, config: RecipeProbeConfig, facts: Facts | None, source: Pretrained) -> None:
        super().__init__(config, facts, source)
        held_out = built_in.sentences(built_in.HELD_OUT_TEXT)
        self.general = GeneralLoss(held_out, source) if config.general else None

    def measure(self, model: KgPLM, step: int) -> Measurement:
        now = super().measure(model, step)
        if self.general:
            now = now._replace(losses=(losses := self.general.losses(model)))
            now.results[built_in.TEXT_SET] = {"masked_lm_loss": float(losses.mean())}
        return now


class TeachProbes(GeneralProbes):
    """Asks the sets about the lesson as `ask` would, and judges them by those answers.

    That needs the name vectors, so the last ones are kept for the export.
    """

    def __init__(
        self,
        config: RecipeProbeConfig,
        facts: Facts | None,
        source: Pretrained,
        names: Names,
        rows: StatementRows | None,
        calibrating: Sequence[Question],
    ) -> None:
        super().__init__(config, facts, source)
        self.source, self.names, self.rows, self.calibrating = source, names, rows, calibrating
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
            is_taught = self.source.own_file(names.FILE)
            own = Memory.of_export(self.source, model) if is_taught else None
            return own or Memory(self.source, model, Names(self.names.names))
        memory = Memory(self.source, model, self.names)
        if self.rows and self.names.masks:
            memory.vectors = name_vectors.fit(self.source, model, self.rows, self.names)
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
            found[built_in.NEARBY_SET] = self._beliefs.answers(model)
        for name, answers in (each for each in found.items() if each[1]):
            metric = "held" if name == built_in.NEARBY_SET else "asked"
            now.examples[name] = answers
            now.results.setdefault(name, {})[metric] = 100 * float(
                np.mean([x.right for x in answers])
            )
        return now
