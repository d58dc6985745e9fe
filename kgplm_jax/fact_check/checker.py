"""Checks sentences: gives each a verdict, and marks the name that makes it false."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from kgplm_jax.asking.asker import Asker
from kgplm_jax.asking.memory import Memory
from kgplm_jax.asking.reader import Reader
from kgplm_jax.fact_check import discriminator, likelihood, verdicts
from kgplm_jax.fact_check.calibration import Calibration
from kgplm_jax.fact_check.checked import Checked, Evidence, WeighedName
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
        self.likelihood = likelihood.LikelihoodChecker(model, source, references.finder)
        self.asker = Asker(Memory.of_export(source, model))
        if references.reader:
            self.asker = Asker(self.asker.memory, references.index, Reader(references.reader))
        self.calibration = None
        if references.labelled:
            labelled = self._uncalibrated(references.labelled, threshold=1)
            self.calibration = Calibration(labelled, references.is_false, confidence)

    def check(self, sentences: Sequence[Sentence], threshold: float) -> list[Checked]:
        checked = self._uncalibrated(sentences, threshold)
        return self.calibration.apply(checked) if self.calibration else checked

    def word_logits(self, sentences: Sequence[Sentence], given: Sequence[Name]) -> list[np.ndarray]:
        """Returns the logit of each word's suspicion. `given` has a name for each sentence."""
        if self.references.method == "discriminator":
            return discriminator.word_logits(self.model, sentences)
        return self.likelihood.word_logits(sentences, given)

    def _uncalibrated(self, sentences: Sequence[Sentence], threshold: float) -> list[Checked]:
        weighed = self.likelihood.weigh(sentences)
        claims = [
            verdicts.Claim(x.text, names) for x, names in zip(sentences, weighed, strict=True)
        ]
        judged = list(verdicts.judge(self.asker, claims))
        if self.references.method == "discriminator":
            checked = discriminator.check(self.model, self.source, sentences, threshold)
        else:
            names = (
                [_after(verdict, x) for x in own]
                for own, verdict in zip(weighed, judged, strict=True)
            )
            checked = [
                likelihood.checked(*pair, threshold) for pair in zip(sentences, names, strict=True)
            ]
        return [
            dataclasses.replace(x, verdict=own.verdict, evidence=own.evidence or self._related(x))
            for x, own in zip(checked, judged, strict=True)
        ]

    def _related(self, checked: Checked) -> Evidence | None:
        found = self.references.index and self.references.index.best_sentence(checked.text)
        return Evidence(found.sentence, "related", found.file) if found else None


def _after(judged: verdicts.Judged, name: WeighedName) -> WeighedName:
    """Only a name that makes its claim false has a suspicion above one half."""
    if (objection := judged.objection) and objection.name is name:
        suspicion = (1 + objection.probability) / 2
        return dataclasses.replace(name, suspicion=suspicion, alternative=objection.repair)
    return dataclasses.replace(
        name, suspicion=name.suspicion / (4 if judged.verdict == "true" else 2)
    )
