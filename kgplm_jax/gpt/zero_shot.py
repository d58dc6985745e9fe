"""Solves tasks without fine-tuning, using the language model and the GPT paper's heuristics."""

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
from kgplm_jax.distributed import compilation
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import batching, prompts
from kgplm_jax.models.heads import CausalLM


class _ScoredText(NamedTuple):
    tokens: Any
    segments: Any
    asked: Any  # [length, words]: the next tokens whose log-probability is wanted


class ZeroShot(NamedTuple):
    model: CausalLM
    source: Pretrained
    length: int
    mesh: Mesh | None = None

    def outputs(self, examples: list[Example], spec: TaskSpec) -> list[np.ndarray]:
        """Returns, for each example, one score per class or choice."""
        heuristic = {"sst2": self._sentiment, "cola": self._acceptability}
        return heuristic.get(spec.name, self._choice)(examples)

    def _sentiment(self, examples: list[Example]) -> list[np.ndarray]:
        """Scores "negative" and "positive" as the next word after the text followed by "very"."""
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
        """Compares each text's mean token log-probability with the median over the file."""
        texts = [each.texts[0][: self.length] for each in tokenize(examples, self.source)]
        means = self._means([(text[:1], text[1:]) for text in texts])
        median = np.median(means)
        return [np.array([median, mean]) for mean in means]

    def _choice(self, examples: list[Example]) -> list[np.ndarray]:
        """Scores each choice by the mean log-probability of its tokens."""
        tokenized = tokenize(examples, self.source)
        pairs = [(prompt(e, self.length), answer) for e in tokenized for answer in e.choices]
        return np.split(self._means(pairs), np.cumsum([len(e.choices) for e in tokenized])[:-1])

    def _means(self, pairs: list[tuple[Tokens, Tokens]]) -> np.ndarray:
        """Returns the mean log-probability of each pair's second part, or `uniform` if empty."""
        texts = [(first + second) or [0] for first, second in pairs]
        found = self._log_probabilities(texts, [[[n] for n in [*text[1:], 0]] for text in texts])
        starts = [max(len(first), 1) - 1 for first, _ in pairs]
        parts = (each[start:-1] for each, start in zip(found, starts, strict=True))
        uniform = -np.log(self.source.sizes.vocabulary)
        return np.array([part.mean() if part.size else uniform for part in parts])

    def _log_probabilities(self, texts: list[Tokens], asked: list[Any]) -> list[np.ndarray]:
        start, examples = [*prompts.of_texts(self.source.tokenizer, [""])[0]], []
        for text, wanted in zip(texts, asked, strict=True):
            fields = start + text, [1] * len(start + text), wanted[:1] * len(start) + wanted
            examples.append(_ScoredText(*(np.array(each, np.int32) for each in fields)))
        function = functools.partial(_next_token_log_probabilities, self.model)
        most = self.length + len(start)  # Llama's texts have a start token
        found = dict(batching.over_examples(function, examples, most, "Scoring", self.mesh))
        return [found[number][len(start) :] for number in range(len(texts))]


@compilation.jit
def _next_token_log_probabilities(
    model: CausalLM, rows: _ScoredText
) -> Float[Array, "batch length words"]:
    logits = model.predict(model.decoder(rows.tokens, rows.segments))
    total = jax.nn.logsumexp(logits, axis=-1, keepdims=True)
    return jnp.take_along_axis(logits, rows.asked, axis=-1) - total
