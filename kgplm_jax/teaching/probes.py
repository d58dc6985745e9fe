"""What `teach` also measures: whole answers, and beliefs near the lesson."""

from collections.abc import Sequence

import numpy as np

from data_prep.facts.fact import Facts
from kgplm_jax.asking import memory, names, questions
from kgplm_jax.asking.names import Names
from kgplm_jax.asking.questions import Question
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.lessons import quiz
from kgplm_jax.models.heads import CausalLM, KgPLM
from kgplm_jax.pretraining.probes import Measurement, Probes
from kgplm_jax.pretraining.retention import built_in
from kgplm_jax.pretraining.settings import ProbeConfig
from kgplm_jax.probing.lama import ProbeAnswer
from kgplm_jax.reporting.stored import Control
from kgplm_jax.teaching import nearby
from kgplm_jax.training.loop import Evaluation


class TeachProbes(Probes):
    """Asks the sets about the lesson of the weights alone, as anyone with the export could."""

    def __init__(
        self,
        config: ProbeConfig,
        facts: Facts | None,
        source: Pretrained,
        control: Control | None,
        names: Names,
    ) -> None:
        super().__init__(config, facts, source, control)
        self.source, self.names = source, names
        self._beliefs: nearby.NearbyBeliefs | None = None
        self._asked: dict[str, Sequence[Question]] = {}
        for name, own in facts.sets.items() if facts else ():
            asked = [Question(fact.question, fact.answers) for fact in own]
            if name not in (built_in.FACTS_SET, quiz.TRAINED):
                self._asked[name] = [each for each in asked if questions.fits(each, source)]

    def evaluations(self) -> list[Evaluation]:
        return [Evaluation(self.score, self.every)]

    def measure(self, model: KgPLM | CausalLM, step: int) -> Measurement:
        masks = self.names.masks if step else names.read(self.source).masks
        now, alone = super().measure(model, step), memory.of(self.source, model, Names([], masks))
        found = {
            name: [
                ProbeAnswer(x.text, x.answers[0], best.text, x.is_answered_by(best.text))
                for x, best in zip(own, alone.answers(own), strict=True)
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
