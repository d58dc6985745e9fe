"""Gives a claim its verdict from the documents.

Each of its names is masked and asked for, which finds the sentences that matter and any rival name.
An entailment model then decides whether such a sentence says the claim, or says it of the rival. It
is not trusted with "contradiction" alone, which it also gives for a sentence about something else.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from data_prep.facts.fact import NEGATION
from kgplm_jax.asking.asker import Asker, Found
from kgplm_jax.asking.index import Index, Passage
from kgplm_jax.fact_check.checked import Evidence, Stance
from kgplm_jax.fact_check.claims import Claim, Judged, Objection, has, is_rival, is_same, is_word
from kgplm_jax.fact_check.entailment import Entailment

_ANSWERS, _TRIED = 3, 2  # of each name; sentences of each kind that the entailment model reads
_LEAST_WEIGHT = 0.01  # of an answer
_ENTAILED, _RULED_OUT, _CONTRADICTED = 0.6, 0.5, 0.9


class Lead(NamedTuple):
    weight: float
    passage: Passage
    sentence: str
    objection: Objection | None = None

    @property
    def premise(self) -> str:
        """The sentence, after its context and the sentence before it."""
        own = self.passage.sentences
        at = own.index(self.sentence) if self.sentence in own else -1
        return self.passage._replace(sentences=own[max(0, at - 1) : at + 1]).text

    def has(self, name: str) -> bool:
        return has(f"{self.passage.context} {self.sentence}", name)

    def evidence(self, stance: Stance) -> Evidence:
        return Evidence(self.sentence, stance, self.passage.file)


def judge(
    asker: Asker, index: Index, entailment: Entailment, claims: Sequence[Claim]
) -> Iterator[Judged]:
    found = asker.find([claim.question_to_read(name) for claim in claims for name in claim.names])
    for claim in claims:
        yield decided(claim, leads(claim, [next(found) for _ in claim.names], index), entailment)


def leads(claim: Claim, answers: Sequence[list[Found]], index: Index) -> list[Lead]:
    """Returns the best first. Each passage has the claim's names, but for one objected to."""
    names, found = [x.text for x in claim.names if not is_word(x.text)], []
    for name, own in zip(claim.names, answers, strict=True):
        for text, weight, read in own[:_ANSWERS]:
            others = (x for x in names if x != name.text)
            if read and weight >= _LEAST_WEIGHT and all(has(read.passage.text, x) for x in others):
                lead = Lead(weight, read.passage, read.source.sentence)
                if is_same(text, name.text):
                    found.append(lead)
                elif (
                    is_rival(text, name.text)
                    and claim.has_one_answer(name)
                    and not claim.is_negated
                ):
                    found.append(lead._replace(objection=Objection(weight, name, text)))
    for passage in index.search(claim.text, _ANSWERS):
        if all(has(passage.text, x) for x in names):
            found.append(Lead(0, passage, index.best_in(passage, claim.text)))
    return sorted(found, key=lambda each: -each.weight)


def decided(claim: Claim, found: Sequence[Lead], entailment: Entailment) -> Judged:
    read = functools.cache(entailment.chances)  # several leads may have the same premise
    supporting = {x.premise: x for x in reversed(found) if not x.objection}
    support = denial = None
    for lead in sorted(supporting.values(), key=lambda each: -each.weight)[:_TRIED]:
        chances = read(lead.premise, claim.text)
        if chances["entailment"] >= _ENTAILED:
            support = lead
            break
        is_opposite = bool(NEGATION.search(lead.sentence)) != claim.is_negated
        has_all = all(lead.has(x.text) for x in claim.names)
        if is_opposite and has_all and chances.get("contradiction", 0) >= _CONTRADICTED:
            denial = denial or lead
    rivals = [
        (x, x.objection)
        for x in found
        if x.objection and not (support and support.weight >= x.weight)
    ]
    for lead, (_, name, repair) in rivals[:_TRIED]:
        repaired = f"{claim.text[: name.start]}{repair}{claim.text[name.end :]}"
        if (chance := read(lead.premise, repaired)["entailment"]) >= _ENTAILED:
            if lead.has(name.text):  # the sentence has both names, and may mean either
                return Judged()
            # A drug may cause two diseases, so the sentence must also rule the claim out.
            if not support and read(lead.premise, claim.text).get("contradiction", 0) >= _RULED_OUT:
                return Judged(
                    "false", Objection(chance, name, repair), lead.evidence("contradicts")
                )
    if support:
        return Judged("true", None, support.evidence("supports"))
    return Judged("false", None, denial.evidence("contradicts")) if denial else Judged()
