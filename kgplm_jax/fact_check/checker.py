"""Checks sentences: marks the names that the model finds unlikely, and asks the documents."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from data_prep.matching.keywords import keywords
from kgplm_jax.asking.asker import Asker
from kgplm_jax.asking.index import Index
from kgplm_jax.asking.questions import Question
from kgplm_jax.classification.pairs import PairClassifier
from kgplm_jax.fact_check import discriminator, evidence, likelihood
from kgplm_jax.fact_check.calibration import Calibration
from kgplm_jax.fact_check.checked import Checked, Suspect
from kgplm_jax.fact_check.names import Name
from kgplm_jax.fact_check.references import References
from kgplm_jax.fact_check.sentences import Sentence
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.models.heads import KgPLM


class Checker:
    def __init__(self, model: KgPLM, source: Pretrained, references: References) -> None:
        self.model, self.source, self.references = model, source, references
        self.likelihood = likelihood.LikelihoodChecker(model, source, references.finder)
        self._asker = Asker(references.config.reader)
        self._entailment = references.entailment and PairClassifier(references.entailment)
        self.calibration = None
        if references.labelled:
            labelled = self._suspected(references.labelled, threshold=1)
            self.calibration = Calibration(labelled, references.is_false)

    def check(self, sentences: Sequence[Sentence], threshold: float) -> list[Checked]:
        checked = self._suspected(sentences, threshold)
        checked = self.calibration.apply(checked) if self.calibration else checked
        index, confidence = self.references.index, self.references.config.confidence
        if not index:
            return checked
        if not self._entailment:
            return [_with_related(each, index) for each in checked]
        found = self._asker.ranked(index, [each.text for each in sentences])
        index.note_changes([own[0].passage for own in found if own])
        return [
            self._with_verdict(each, evidence.judge(each.text, own, self._entailment, confidence))
            for each, own in zip(checked, found, strict=True)
        ]

    def word_logits(self, sentences: Sequence[Sentence], given: Sequence[Name]) -> list[np.ndarray]:
        """Returns the logit of each word's suspicion. `given` has a name for each sentence."""
        if self.references.config.method == "discriminator":
            return discriminator.word_logits(self.model, sentences)
        return self.likelihood.word_logits(sentences, given)

    def _suspected(self, sentences: Sequence[Sentence], threshold: float) -> list[Checked]:
        if self.references.config.method == "discriminator":
            return discriminator.check(self.model, self.source, sentences, threshold)
        pairs = zip(sentences, self.likelihood.weigh(sentences), strict=True)
        return [likelihood.checked(*pair, threshold) for pair in pairs]

    def _with_verdict(self, checked: Checked, judged: evidence.Judged) -> Checked:
        """The documents overrule the model. In a false claim, the one name they lack is marked."""
        checked = dataclasses.replace(checked, verdict=judged.verdict, evidence=judged.evidence)
        if self.references.config.method == "discriminator":
            return checked
        text, known = checked.text, set(keywords(judged.premise))
        lacking = [
            x for x in checked.names if not (x.text.islower() or known >= {*keywords(x.text)})
        ]
        if judged.verdict != "false" or len(lacking) != 1:
            return dataclasses.replace(checked, suspects=[], repaired=text)
        (name,) = lacking
        before, after = text[: name.start], text[name.end :]
        question = Question(f"{before}what{' number' * name.text[0].isdigit()}{after}")
        (read,) = self._asker.reader.answers([(question.plainly, judged.premise)])
        is_like = read.text[:1].isdigit() == name.text[0].isdigit() and question.lacks(read.text)
        repair = read.text if is_like and read.no_answer_margin < 0 else None
        suspect = Suspect(name.text, name.start, name.end, judged.probability, repair)
        repaired = before + (repair or name.text) + after
        return dataclasses.replace(checked, suspects=[suspect], repaired=repaired)


def _with_related(checked: Checked, index: Index) -> Checked:
    found = (
        evidence.related(checked.text, each)[0].evidence for each in index.search(checked.text, 1)
    )
    return dataclasses.replace(checked, evidence=next(found, None))
