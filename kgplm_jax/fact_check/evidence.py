"""Gives a claim its verdict from the documents, with a published entailment model.

That model overlooks a changed unit or role, so a sentence must also agree with the claim word by
word. And it calls "She speaks French" the opposite of "She speaks German". So a sentence rules a
claim out only with another number, or if the claim cannot be added to it.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from data_prep.matching.keywords import keywords
from data_prep.matching.stop_words import stop_words
from kgplm_jax.asking.asker import Ranked
from kgplm_jax.asking.passages import Passage
from kgplm_jax.classification.pairs import PairClassifier
from kgplm_jax.fact_check.agreement import agrees, numbers_in, other_names
from kgplm_jax.fact_check.checked import Evidence, Stance, Verdict

_READ = 2, 1, 1  # sentences of the best passages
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
    leads = [
        (lead, relevance)
        for (passage, relevance), count in zip(found, _READ, strict=False)
        for lead in related(claim, passage)[:count]
    ]
    relevant = [lead for lead, relevance in leads if relevance >= _RELEVANT]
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
        return leads[0][0] if leads else Judged()
    ((verdict, lead),) = verdicts.items()
    assert lead.evidence
    evidence = Evidence(lead.evidence.text, _STANCES[verdict], lead.evidence.file)
    return lead._replace(verdict=verdict, evidence=evidence)


def related(claim: str, passage: Passage) -> list[Judged]:
    """Cites each sentence, first those with the most of the claim's words.

    The sentence before it may say who "she" is. But with a number, it may be another case's.
    """
    wanted, sentences = set(keywords(claim)), passage.sentences
    telling = wanted - stop_words("en") - set(keywords(passage.context))
    found = []
    for before, sentence in itertools.pairwise(["", *sentences]):
        is_joined = before and not (numbers_in(before) and numbers_in(claim))
        premise = passage._replace(sentences=(before, sentence) if is_joined else (sentence,)).text
        words, cited = set(keywords(sentence)), Evidence(sentence, "related", passage.file)
        found.append((len(telling & words), len(wanted & words), Judged("unknown", cited, premise)))
    return [each[2] for each in sorted(found, key=lambda each: each[:2], reverse=True)]
