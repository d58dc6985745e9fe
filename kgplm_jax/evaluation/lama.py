"""The LAMA probe (Petroni et al. 2019), under the protocol of KgPLM's Table 3."""

from collections import defaultdict
from statistics import fmean
from typing import NamedTuple

import numpy as np

from kgplm_jax.evaluation import cloze
from kgplm_jax.evaluation.facts import Fact, Facts
from kgplm_jax.models.heads import KgPLM
from kgplm_jax.pretrained import Pretrained
from kgplm_jax.workdir import Results


class Answer(NamedTuple):
    prediction: str
    right: bool


class Probe:
    """Facts as questions for one tokenizer. Each is asked once, however many sets hold it."""

    def __init__(self, facts: Facts, source: Pretrained) -> None:
        self.facts, self.tokenizer = facts, source.tokenizer
        self.candidates = ~np.isin(np.arange(source.sizes.vocabulary), source.special_ids)
        self.questions: dict[Fact, cloze.Question] = {}
        for fact in dict.fromkeys(fact for members in facts.sets.values() for fact in members):
            before, after = fact.around_answer()
            answer = cloze.pieces(self.tokenizer, " " + fact.object)
            self.questions[fact] = cloze.Question.of(self.tokenizer, before, answer, after)

    def answers(self, model: KgPLM) -> dict[Fact, Answer]:
        filled = cloze.fill(model, list(self.questions.values()), self.candidates)
        return {
            fact: Answer(
                self.tokenizer.decode(each.best[:, 0]).strip(), bool((each.ranks == 1).all())
            )
            for fact, each in zip(self.questions, filled, strict=True)
        }

    def scores(self, model: KgPLM) -> Results:
        answers = self.answers(model)
        return {name: score(members, answers) for name, members in self.facts.sets.items()}


def score(facts: list[Fact], answers: dict[Fact, Answer]) -> dict[str, float]:
    """P@1 in percent, as a mean over relations."""
    by_relation = defaultdict(list)
    for fact in facts:
        by_relation[fact.relation].append(answers[fact].right)
    return {"p_at_1": 100 * fmean(map(fmean, by_relation.values())), "facts": len(facts)}
