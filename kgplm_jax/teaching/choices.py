"""Asks facts as multiple-choice questions, where P@1 is too strict to show what was learnt.

To score P@1, a model must spell every token of an answer in one pass. Answers of several tokens
then read near 0 both before and after training, though the model may prefer the right one.
"""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence

from kgplm_jax.fact_check.names import mentions, shape
from kgplm_jax.probing.facts import Fact
from kgplm_jax.ranking.questions import Question, asked_by

CHOICES = 10  # at most
_CONSIDERED = 200  # random facts of the relation, and as many of the set


def questions(facts: Sequence[Fact], lengths: Mapping[Fact, int]) -> list[Question]:
    """Gives each fact the false answers that are most like its own, from the other facts.

    Those of its relation come first, then those of its shape, then those of its length in tokens.
    """
    draws, relations = random.Random(0), defaultdict(list)
    true: dict[tuple[str, str], set[str]] = defaultdict(set)
    for fact in facts:
        true[fact.relation, asked_by(fact)].update(fact.answers)
        relations[fact.relation].append(fact)
    made = []
    for fact in facts:
        pools = relations[fact.relation], facts
        others = [x for pool in pools for x in draws.sample(pool, min(len(pool), _CONSIDERED))]
        others.sort(
            key=lambda other: (
                other.relation != fact.relation,
                shape(other.object) != shape(fact.object),
                abs(lengths[other] - lengths[fact]),
            )
        )
        answers, own = [fact.object], true[fact.relation, asked_by(fact)]
        for other in dict.fromkeys(each.object for each in others):
            if len(answers) < CHOICES and not any(
                mentions(other, x) or mentions(x, other) for x in own
            ):
                answers.append(other)
        draws.shuffle(answers)  # a tie goes to the earlier answer
        if len(answers) > 1:
            right, gaps = (answers.index(fact.object),), (fact.around_answer(),)
            made.append(
                Question(fact.relation, fact.subject, fact.object, gaps, tuple(answers), right, 0)
            )
    return made
