"""Scores pairs of texts with a published classifier: for relevance, or for entailment."""

from collections.abc import Sequence

import jax
import numpy as np
from scipy.special import softmax

from kgplm_jax.classification import classifier
from kgplm_jax.classification.datasets import Example
from kgplm_jax.classification.transformations import EncodedSet, trained_task
from kgplm_jax.huggingface.pretrained import Pretrained


class PairClassifier:
    def __init__(self, source: Pretrained) -> None:
        self._source, self._spec = source, trained_task(source, "entailment")
        self._model = jax.device_put(classifier.load(source, self._spec))

    def logits(self, pairs: Sequence[tuple[str, str]]) -> list[np.ndarray]:
        if not pairs:
            return []
        examples = [Example("", pair, (), None) for pair in pairs]
        inputs = EncodedSet(examples, self._spec, self._source, self._source.sizes.max_length)
        return classifier.outputs(self._model, inputs, self._spec)

    def chances(self, pairs: Sequence[tuple[str, str]]) -> list[dict[str, float]]:
        """Returns the probability of each class, by its name in lower case."""
        classes = list(map(str.lower, self._spec.classes))
        return [dict(zip(classes, softmax(x).tolist(), strict=True)) for x in self.logits(pairs)]
