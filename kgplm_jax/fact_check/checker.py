"""Checks sentences by either method, and adds a calibrated verdict and evidence if it can."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from kgplm_jax.fact_check import discriminator
from kgplm_jax.fact_check.calibration import Calibration
from kgplm_jax.fact_check.checked import Checked
from kgplm_jax.fact_check.evidence import EvidenceFinder
from kgplm_jax.fact_check.likelihood import LikelihoodChecker
from kgplm_jax.fact_check.names import Name
from kgplm_jax.fact_check.references import References
from kgplm_jax.fact_check.sentences import Sentence
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.models.heads import KgPLM


class Checker:
    def __init__(
        self, model: KgPLM, source: Pretrained, references: References, confidence: float
    ) -> None:
        self.model, self.source, self.references = model, source, references
        self.likelihood = self.calibration = None
        if references.method == "likelihood":
            self.likelihood = LikelihoodChecker(model, source, references.finder)
        if references.labelled:
            labelled = self._uncalibrated(references.labelled, threshold=1)
            self.calibration = Calibration(labelled, references.is_false, confidence)

    def check(self, sentences: Sequence[Sentence], threshold: float) -> list[Checked]:
        checked = self._uncalibrated(sentences, threshold)
        if self.calibration:
            checked = self.calibration.apply(checked)
        if self.references.passages:
            checked = list(map(self._with_evidence, sentences, checked))
        return checked

    def word_logits(self, sentences: Sequence[Sentence], given: Sequence[Name]) -> list[np.ndarray]:
        """Returns the logit of each word's suspicion. `given` has a name for each sentence."""
        if self.likelihood:
            return self.likelihood.word_logits(sentences, given)
        return discriminator.word_logits(self.model, sentences)

    def _uncalibrated(self, sentences: Sequence[Sentence], threshold: float) -> list[Checked]:
        if self.likelihood:
            return self.likelihood.check(sentences, threshold)
        return discriminator.check(self.model, self.source, sentences, threshold)

    @functools.cached_property
    def _evidence(self) -> EvidenceFinder:
        return EvidenceFinder(self.references.passages, self.references.finder.language)

    def _with_evidence(self, sentence: Sentence, checked: Checked) -> Checked:
        names = [sentence.text[name.characters] for name in self.references.finder.find(sentence)]
        return dataclasses.replace(checked, evidence=self._evidence.find(checked, names))
