"""Checks sentences: gives each a verdict, and marks the name that makes it false."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from kgplm_jax.asking import questions
from kgplm_jax.asking.asker import Asker
from kgplm_jax.asking.memory import Memory
from kgplm_jax.asking.reader import Reader
from kgplm_jax.fact_check import discriminator, evidence, likelihood, recalled
from kgplm_jax.fact_check.calibration import Calibration
from kgplm_jax.fact_check.checked import Checked, Evidence, WeighedName
from kgplm_jax.fact_check.claims import Claim, Judged
from kgplm_jax.fact_check.entailment import Entailment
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
        memory = Memory.of_export(source, model)
        self._judge = functools.partial(recalled.judge, memory)
        if references.index and references.reader and references.entailment:
            asker = Asker(memory, references.index, Reader(references.reader))
            deciding = asker, references.index, Entailment(references.entailment)
            self._judge = functools.partial(evidence.judge, *deciding)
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
        judged = list(self._judge(list(map(self._claim, sentences, weighed))))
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

    def _claim(self, sentence: Sentence, names: list[WeighedName]) -> Claim:
        claim = Claim(sentence.text, names)
        short = [x for x in names if questions.fits(claim.question_to_read(x), self.source)]
        return claim._replace(names=short)

    def _related(self, checked: Checked) -> Evidence | None:
        if not ((index := self.references.index) and (found := index.search(checked.text, 1))):
            return None
        return Evidence(index.best_in(found[0], checked.text), "related", found[0].file)


def _after(judged: Judged, name: WeighedName) -> WeighedName:
    """Only a name that makes its claim false has a suspicion above one half."""
    if (objection := judged.objection) and objection.name is name:
        suspicion = (1 + objection.probability) / 2
        return dataclasses.replace(name, suspicion=suspicion, alternative=objection.repair)
    return dataclasses.replace(
        name, suspicion=name.suspicion / (4 if judged.verdict == "true" else 2)
    )
