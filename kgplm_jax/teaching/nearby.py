"""Finds what the starting model believes about names near the lesson's, to see whether that stays.

Nobody knows whether these beliefs are true. But a model that changes them has no reason to, since
the lesson does not have their subjects.
"""

import random
from collections.abc import Sequence

import numpy as np

from data_prep.facts.fact import MASK
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import fill_mask, masked_texts
from kgplm_jax.models.heads import CausalLM, KgPLM
from kgplm_jax.probing.lama import ProbeAnswer
from kgplm_jax.teaching import lookalikes

_FRAMES = "{} is in", "{} was made by", "{} is part of", "{} comes from", "{} is used in"
_SUBJECTS, _BELIEVED = 150, 0.2  # the least probability of a belief
_TOP = 3  # a belief is held while among this many guesses, since any training turns close calls


class NearbyBeliefs:
    def __init__(self, names: Sequence[str], source: Pretrained, start: KgPLM | CausalLM) -> None:
        embeddings, self.source = np.asarray(start.transformer.words[...]), source
        near, wide = lookalikes.other_names(names, (), source.tokenizer, embeddings)
        self._candidates = source.is_ordinary
        if source.is_decoder and wide:  # it cannot see that the sentence ends, and would say "the"
            spelt = masked_texts.token_ids(source.tokenizer, (f" {name}" for name in wide))
            firsts = [ids[0] for ids in spelt.values()]
            self._candidates = np.isin(np.arange(source.sizes.vocabulary), firsts)
        subjects = random.Random(0).sample(near, min(_SUBJECTS, len(near)))
        found = self._guesses(start, [frame.format(x) for x in subjects for frame in _FRAMES])
        self.believed = {
            text: word
            for text, ((word, *_), probability) in found.items()
            if probability >= _BELIEVED and word.isalpha() and word.lower() not in text.lower()
        }

    def answers(self, model: KgPLM | CausalLM) -> list[ProbeAnswer]:
        now = self._guesses(model, list(self.believed))
        return [
            ProbeAnswer(f"{text} {MASK}.", word, now[text][0][0], word in now[text][0])
            for text, word in self.believed.items()
        ]

    def _guesses(
        self, model: KgPLM | CausalLM, starts: list[str]
    ) -> dict[str, tuple[list[str], float]]:
        tokenizer = self.source.tokenizer
        ask = masked_texts.continued if self.source.is_decoder else masked_texts.with_masks
        texts = ask(tokenizer, ((each, (0,), ".") for each in starts))
        filled = fill_mask.fill(model, dict.fromkeys(texts), self._candidates, _TOP)
        return {
            start: (
                [tokenizer.decode([x]).strip() for x in own.best[0].tolist()],
                float(own.probabilities[0, 0]),
            )
            for start, own in zip(starts, map(filled.get, texts), strict=True)
            if own
        }
