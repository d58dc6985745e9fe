"""Predicts masked tokens. Each distinct text is encoded once, and only masks reach the LM head."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from kgplm_jax.inference import batching
from kgplm_jax.inference.log_probabilities import encode_at
from kgplm_jax.inference.masked_texts import MaskedText
from kgplm_jax.models.heads import KgPLM

_MASKS_AT_ONCE = 256

States = Mapping[MaskedText, Float[np.ndarray, "masks width"]]


class Filled(NamedTuple):
    """A model's predictions for the masks of one question."""

    best: Int[np.ndarray, "masks top"]
    probabilities: Float[np.ndarray, "masks top"]  # among the candidates
    ranks: Int[np.ndarray, " masks"]  # of the answer's tokens, from 1; 0 if not a candidate


def fill(
    model: KgPLM,
    questions: Iterable[MaskedText],
    candidates: Bool[np.ndarray, " vocabulary"],
    top: int,
    caption: str | None = None,
) -> dict[MaskedText, Filled]:
    model = batching.in_float32(model)
    return rank(model, at_masks(model, questions, caption), candidates, top)


def at_masks(model: KgPLM, questions: Iterable[MaskedText], caption: str | None = None) -> States:
    """Returns the last hidden states at each question's masks."""
    sharing = defaultdict(list)
    for question in questions:
        sharing[question.tokens].append(question)
    mask_ids = {each.tokens[each.first_mask] for same in sharing.values() for each in same}
    encode = functools.partial(_encode, list(mask_ids))
    return {
        question: states[question.masks].copy()
        for text, states in batching.over_texts(encode, model, sharing, caption)
        for question in sharing[text]
    }


def rank(
    model: KgPLM, states: States, candidates: Bool[np.ndarray, " vocabulary"], top: int
) -> dict[MaskedText, Filled]:
    if not states:
        return {}
    chunks = batching.in_chunks(
        lambda *chunk: _rank(model, *chunk, candidates, top),
        _MASKS_AT_ONCE,
        np.concatenate(list(states.values())),
        np.concatenate([question.answer for question in states]),
    )
    bounds = np.cumsum([len(question.answer) for question in states])[:-1]
    fields = (np.split(np.concatenate(parts), bounds) for parts in zip(*chunks, strict=True))
    return dict(zip(states, map(Filled, *fields), strict=True))


def _encode(mask_ids: list[int], model: KgPLM, tokens: Array, segments: Array) -> np.ndarray:
    return encode_at(model, tokens, segments, np.isin(tokens, mask_ids))


@jax.jit(static_argnums=4)
def _rank(
    model: KgPLM, states: Array, answers: Array, candidates: Array, top: int
) -> tuple[Array, ...]:
    logits = jnp.where(candidates, model.lm_head(states, model.encoder.words[...]), -jnp.inf)
    best_logits, best = jax.lax.top_k(logits, top)
    own = jnp.take_along_axis(logits, answers[:, None], axis=1)
    # A tie goes to the lower id, as in top_k, so a collapsed model does not rank all answers first.
    behind = jnp.where(jnp.arange(len(candidates)) > answers[:, None], logits <= own, logits < own)
    ranks = len(candidates) - behind.sum(1)
    probabilities = jnp.exp(best_logits - jax.nn.logsumexp(logits, axis=1, keepdims=True))
    return best, probabilities, jnp.where(candidates[answers], ranks, 0)
