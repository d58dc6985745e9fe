"""What the recipe also measures: ordinary text, whole answers, and beliefs near the lesson."""

from collections.abc import Sequence

import numpy as np

from kgplm_jax.asking import questions
from kgplm_jax.asking.asker import Asker
from kgplm_jax.asking.names import Names
from kgplm_jax.asking.questions import Question
from kgplm_jax.facts.fact import Facts
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.models.heads import KgPLM
from kgplm_jax.pretraining.probes import Measurement, Probes
from kgplm_jax.probing.lama import ProbeAnswer
from kgplm_jax.teaching.retention import built_in, nearby
from kgplm_jax.teaching.retention.general_loss import GeneralLoss
from kgplm_jax.teaching.settings import RecipeProbeConfig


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
    """Every set but the common facts is also asked as `ask` would, and judged by those answers."""

    def __init__(
        self, config: RecipeProbeConfig, facts: Facts | None, source: Pretrained, names: Names
    ) -> None:
        super().__init__(config, facts, source)
        self.source, self.names = source, names
        self._beliefs: nearby.NearbyBeliefs | None = None
        self._asked: dict[str, Sequence[Question]] = {}
        for name, own in facts.sets.items() if facts else ():
            asked = [Question(fact.question, fact.answers) for fact in own]
            if name != built_in.FACTS_SET:
                self._asked[name] = [each for each in asked if questions.fits(each, source)]

    def measure(self, model: KgPLM, step: int) -> Measurement:
        now = super().measure(model, step)
        # The starting model gets the same names, but has not learnt answers of open length.
        asker = Asker(self.source, self.names if step else Names(self.names.names))
        found = {
            name: [
                ProbeAnswer(x.text, x.answers[0], answer.text, x.is_answered_by(answer.text))
                for x, answer in zip(own, asker.answers(model, own), strict=True)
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
