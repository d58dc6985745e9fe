"""Gives a claim its verdict from the documents, with a published entailment model.

That model overlooks a changed unit or role, so a sentence must also agree with the claim word by
word. And it calls "She speaks French" the opposite of "She speaks German". So a sentence rules a
claim out only with another number, or if the claim cannot be added to it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from data_prep.matching.keywords import keywords
from data_prep.matching.stop_words import stop_words
from kgplm_jax.asking.asker import Ranked
from kgplm_jax.asking.passages import Passage
from kgplm_jax.classification.pairs import PairClassifier
from kgplm_jax.fact_check.agreement import agrees, numbers_in, other_names
from kgplm_jax.fact_check.checked import Evidence, Stance, Verdict

_READ = 3  # passages
_RELEVANT = 0.0  # the ranker's logit. Below it, a passage is about something else.
_NOT_ALSO = 0.3  # the probability that a sentence contradicts the claim after "Also,"
_STANCES: dict[Verdict, Stance] = {"true": "supports", "false": "contradicts", "unknown": "related"}


class Judged(NamedTuple):
    verdict: Verdict = "unknown"
    evidence: Evidence | None = None
    premise: str = ""  # the sentence, after its headings and the sentence before it
    probability: float = 0.0


def judge(
    claim: str, found: Sequence[Ranked], entailment: PairClassifier, confidence: float
) -> Judged:
    """Passages that disagree give no verdict."""
    leads = [related(claim, each.passage) for each in found[:_READ]]
    relevant = [x for x, each in zip(leads, found, strict=False) if each.relevance >= _RELEVANT]
    verdicts: dict[Verdict, Judged] = {}
    read = entailment.chances([(each.premise, claim) for each in relevant])
    for lead, chances in zip(relevant, read, strict=True):
        assert lead.evidence
        sentence, against = lead.evidence.text, chances.get("contradiction", 0)
        if chances["entailment"] >= confidence and agrees(lead.premise, claim):
            verdicts.setdefault("true", lead._replace(probability=chances["entailment"]))
        elif against >= confidence and len(set(other_names(claim, lead.premise))) < 2:
            numbers = (
                numbers_in(claim) - numbers_in(lead.premise),
                numbers_in(sentence) - numbers_in(claim),
            )
            also = [(lead.premise, f"Also, {claim}")]
            is_numeric = all(numbers) and not any(other_names(claim, lead.premise))
            if is_numeric or entailment.chances(also)[0]["contradiction"] >= _NOT_ALSO:
                verdicts.setdefault("false", lead._replace(probability=against))
    if len(verdicts) != 1:
        return leads[0] if leads else Judged()
    ((verdict, lead),) = verdicts.items()
    assert lead.evidence
    evidence = Evidence(lead.evidence.text, _STANCES[verdict], lead.evidence.file)
    return lead._replace(verdict=verdict, evidence=evidence)


def related(claim: str, passage: Passage) -> Judged:
    """Cites the sentence that has the most of the claim's words."""
    wanted = set(keywords(claim)) - stop_words("en")
    shared = [len(wanted.intersection(keywords(each))) for each in passage.sentences]
    at = shared.index(max(shared))
    premise = passage._replace(sentences=passage.sentences[max(0, at - 1) : at + 1]).text
    return Judged("unknown", Evidence(passage.sentences[at], "related", passage.file), premise)
