"""Says whether a text implies a claim, with a published model that was fine-tuned on MNLI."""

import jax
from scipy.special import softmax

from kgplm_jax.classification import classifier
from kgplm_jax.classification.datasets import Example
from kgplm_jax.classification.transformations import EncodedSet, trained_task
from kgplm_jax.huggingface.pretrained import Pretrained


class Entailment:
    def __init__(self, source: Pretrained) -> None:
        self._source, self._spec = source, trained_task(source, "entailment")
        self._model = jax.device_put(classifier.load(source, self._spec))

    def chances(self, premise: str, claim: str) -> dict[str, float]:
        """Returns the probability of each class, by its name in lower case."""
        example, length = Example("", (premise, claim), (), None), self._source.sizes.max_length
        inputs = EncodedSet([example], self._spec, self._source, length)
        (logits,) = classifier.outputs(self._model, inputs, self._spec)
        return dict(zip(map(str.lower, self._spec.classes), softmax(logits).tolist(), strict=True))
