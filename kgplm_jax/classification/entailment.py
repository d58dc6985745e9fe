"""Says whether a text implies a claim, with a published model that was fine-tuned on MNLI."""

from collections.abc import Sequence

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

    def chances(self, pairs: Sequence[tuple[str, str]]) -> list[dict[str, float]]:
        """Takes premises with claims. Returns each class's probability, by its lower-case name."""
        if not pairs:
            return []
        examples = [Example("", pair, (), None) for pair in pairs]
        inputs = EncodedSet(examples, self._spec, self._source, self._source.sizes.max_length)
        found = classifier.outputs(self._model, inputs, self._spec)
        classes = list(map(str.lower, self._spec.classes))
        return [dict(zip(classes, softmax(each).tolist(), strict=True)) for each in found]
