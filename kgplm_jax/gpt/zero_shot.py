"""Tasks solved by the language model alone, with GPT's heuristics."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Float

from data_prep.common import tokenizer
from kgplm_jax.classification.datasets import Example
from kgplm_jax.classification.tasks import TaskSpec
from kgplm_jax.classification.transformations import Tokens, prompt, tokenize
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import batching
from kgplm_jax.models.heads import GPT


class _ScoredText(NamedTuple):
    tokens: Any
    segments: Any
    asked: Any  # [length, words]: the tokens whose chance of coming next is wanted


class ZeroShot(NamedTuple):
    model: GPT
    source: Pretrained
    length: int
    mesh: Mesh | None = None

    def outputs(self, examples: list[Example], spec: TaskSpec) -> list[np.ndarray]:
        """For each example, a score for each class or answer."""
        heuristic = {"sst2": self._sentiment, "cola": self._acceptability}
        return heuristic.get(spec.name, self._choice)(examples)

    def _sentiment(self, examples: list[Example]) -> list[np.ndarray]:
        """Which word is likelier after the text and "very"."""
        backend = tokenizer.for_plain_text(self.source.tokenizer)
        very, negative, positive = (
            backend.encode(f" {word}", add_special_tokens=False).ids
            for word in ("very", "negative", "positive")
        )
        room = self.length - len(very)
        texts = [each.texts[0][:room] + very for each in tokenize(examples, self.source)]
        asked = [[[negative[0], positive[0]]] * len(text) for text in texts]
        return [each[-1] for each in self._log_probabilities(texts, asked)]

    def _acceptability(self, examples: list[Example]) -> list[np.ndarray]:
        """The mean log-probability of a text's tokens, against the file's median."""
        texts = [each.texts[0][: self.length] for each in tokenize(examples, self.source)]
        means = self._means([(text[:1], text[1:]) for text in texts])
        median = np.median(means)
        return [np.array([median, mean]) for mean in means]

    def _choice(self, examples: list[Example]) -> list[np.ndarray]:
        """The mean log-probability of each answer's tokens."""
        tokenized = tokenize(examples, self.source)
        pairs = [(prompt(e, self.length), answer) for e in tokenized for answer in e.choices]
        return np.split(self._means(pairs), np.cumsum([len(e.choices) for e in tokenized])[:-1])

    def _means(self, pairs: list[tuple[Tokens, Tokens]]) -> np.ndarray:
        """Of each second part after its first. One without tokens gets that of a blind guess."""
        texts = [(first + second) or [0] for first, second in pairs]
        found = self._log_probabilities(texts, [[[n] for n in [*text[1:], 0]] for text in texts])
        parts = (
            own[max(len(first), 1) - 1 : -1] for own, (first, _) in zip(found, pairs, strict=True)
        )
        blind = -np.log(self.source.sizes.vocabulary)
        return np.array([part.mean() if part.size else blind for part in parts])

    def _log_probabilities(self, texts: list[Tokens], asked: list[Any]) -> list[np.ndarray]:
        examples = [
            _ScoredText(
                np.array(text, np.int32), np.ones(len(text), np.int32), np.array(own, np.int32)
            )
            for text, own in zip(texts, asked, strict=True)
        ]
        length = batching.row_length(max(map(len, texts)), self.length)
        function = functools.partial(_next_token_log_probabilities, self.model)
        found = dict(batching.over_examples(function, examples, length, "Scoring", self.mesh))
        return [found[number] for number in range(len(texts))]


@jax.jit
def _next_token_log_probabilities(
    model: GPT, rows: _ScoredText
) -> Float[Array, "batch length words"]:
    logits = model.predict(model.decoder(rows.tokens, rows.segments))
    total = jax.nn.logsumexp(logits, axis=-1, keepdims=True)
    return jnp.take_along_axis(logits, rows.asked, axis=-1) - total
