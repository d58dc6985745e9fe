"""Measures the loss on ordinary sentences, at the same tokens for every model."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import batching, masked_texts
from kgplm_jax.inference.log_probabilities import at_places
from kgplm_jax.inference.masked_texts import MaskedText
from kgplm_jax.models.heads import CausalLM, KgPLM

_MASK_RATIO = 0.15


class GeneralLoss:
    def __init__(self, sentences: Sequence[str], source: Pretrained) -> None:
        self.name = "lm_loss" if source.is_decoder else "masked_lm_loss"
        random, mask = np.random.default_rng(0), source.tokenizer.mask_token_id
        self.masked: list[MaskedText] = []  # one for each mask
        for ids in masked_texts.tokenize(source.tokenizer, sentences, True)["input_ids"]:
            ids = [*ids[:-1][: source.sizes.max_length - 1], ids[-1]]
            inner = range(1, len(ids) - 1)
            places = random.choice(inner, max(1, round(_MASK_RATIO * len(inner))), replace=False)
            hidden, before = ((), 1) if source.is_decoder else (places, 0)
            tokens = tuple(mask if at in hidden else token for at, token in enumerate(ids))
            self.masked += [MaskedText(tokens, at - before, (ids[at],)) for at in places.tolist()]

    def losses(self, model: KgPLM | CausalLM) -> Float[np.ndarray, " masks"]:
        wanted = [(each.places[0], each.answer) for each in self.masked]
        return -np.concatenate(at_places(batching.in_float32(model), wanted))
