"""Gives a claim its verdict from the model alone, by its last name.

Many subjects would fit the same object, so the others only tell whether the lesson covers it.
"""

import math
from collections.abc import Iterator, Sequence

from kgplm_jax.asking.memory import Memory, Recalled
from kgplm_jax.fact_check.claims import Claim, Judged, Objection, is_rival, is_same

# The probabilities that memory needs. A name that was taught is far behind if its score is.
_TAUGHT_TRUE, _TAUGHT_FALSE, _FAR_BEHIND = 0.2, 0.35, 5.0
_LIKELY, _CERTAIN, _UNLIKELY = 0.5, 0.7, 0.005  # likelihoods, for a claim that no lesson covers


def judge(memory: Memory, claims: Sequence[Claim]) -> Iterator[Judged]:
    are_taught = [memory.vectors and any(memory.knows(x.text) for x in own.names) for own in claims]
    taught = [claim for claim, is_taught in zip(claims, are_taught, strict=True) if is_taught]
    recalled = memory.recall([claim.question(claim.last_name) for claim in taught])
    for claim, is_taught in zip(claims, are_taught, strict=True):
        yield by_lesson(claim, next(recalled), memory) if is_taught else by_likelihood(claim)


def by_lesson(claim: Claim, recalled: Recalled, memory: Memory) -> Judged:
    name = claim.last_name
    others = [x.text for x in claim.names if x is not name]
    if claim.is_negated or not (others and all(map(memory.knows, others))):
        return Judged()
    (best, chance), scores = recalled.candidates[0], [score for _, score in recalled.names]
    own = max((x for text, x in recalled.names if is_same(text, name.text)), default=-math.inf)
    if is_same(best, name.text):
        return Judged("true") if chance >= _TAUGHT_TRUE else Judged()
    if own < max(scores) - _FAR_BEHIND and chance >= _TAUGHT_FALSE and is_rival(best, name.text):
        return Judged("false", Objection(chance, name, best))
    return Judged()


def by_likelihood(claim: Claim) -> Judged:
    if claim.is_negated or len(claim.names) < 2:
        return Judged()
    name = claim.last_name
    if name.likelihood >= _LIKELY and name.likelihood > name.alternative_likelihood:
        return Judged("true")
    if name.alternative_likelihood >= _CERTAIN and name.likelihood < _UNLIKELY:
        return Judged("false", Objection(name.alternative_likelihood, name, name.alternative))
    return Judged()
