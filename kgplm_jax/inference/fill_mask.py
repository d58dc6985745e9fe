"""Predicts masked tokens. Each distinct text is encoded once, and only masks reach the LM head."""

import functools
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from kgplm_jax.distributed import compilation
from kgplm_jax.inference import batching
from kgplm_jax.inference.log_probabilities import states_at
from kgplm_jax.inference.masked_texts import MaskedText
from kgplm_jax.models.heads import CausalLM, KgPLM

_MASKS_AT_ONCE = 256
_USUAL_TOP = 10  # fewer are cut from these, so that they need no program of their own

States = Mapping[MaskedText, Float[np.ndarray, "masks width"]]


class Filled(NamedTuple):
    """A model's predictions for the masks of one question."""

    best: Int[np.ndarray, "masks top"]
    probabilities: Float[np.ndarray, "masks top"]  # among the candidates
    ranks: Int[np.ndarray, " masks"]  # of the answer's tokens, from 1; 0 if not a candidate


def fill(
    model: KgPLM | CausalLM,
    questions: Iterable[MaskedText],
    candidates: Bool[np.ndarray, " vocabulary"],
    top: int,
    caption: str | None = None,
) -> dict[MaskedText, Filled]:
    model = batching.in_float32(model)
    return rank(model, at_masks(model, questions, caption), candidates, top)


def at_masks(
    model: KgPLM | CausalLM, questions: Iterable[MaskedText], caption: str | None = None
) -> States:
    """Returns the last hidden states at each question's masks."""
    questions = list(questions)
    places = [place for each in questions for place in each.places]
    bounds = np.cumsum([len(each.answer) for each in questions])[:-1]
    return (
        dict(zip(questions, np.split(states_at(model, places, caption), bounds), strict=True))
        if places
        else {}
    )


def rank(
    model: KgPLM | CausalLM, states: States, candidates: Bool[np.ndarray, " vocabulary"], top: int
) -> dict[MaskedText, Filled]:
    if not states:
        return {}
    chunks = batching.in_chunks(
        lambda *chunk: _rank(model, *chunk, candidates, max(top, _USUAL_TOP)),
        _MASKS_AT_ONCE,
        np.concatenate(list(states.values())),
        np.concatenate([question.answer for question in states]),
    )
    bounds = np.cumsum([len(question.answer) for question in states])[:-1]
    best, probabilities, ranks = map(np.concatenate, zip(*chunks, strict=True))
    fields = (np.split(each, bounds) for each in (best[:, :top], probabilities[:, :top], ranks))
    return dict(zip(states, map(Filled, *fields), strict=True))


@functools.partial(compilation.jit, static_argnums=4)
def _rank(
    model: KgPLM | CausalLM, states: Array, answers: Array, candidates: Array, top: int
) -> tuple[Array, ...]:
    logits = jnp.where(candidates, model.predict(states[None])[0], -jnp.inf)
    best_logits, best = jax.lax.top_k(logits, top)
    own = jnp.take_along_axis(logits, answers[:, None], axis=1)
    # A tie goes to the lower id, as in top_k, so a collapsed model does not rank all answers first.
    behind = jnp.where(jnp.arange(len(candidates)) > answers[:, None], logits <= own, logits < own)
    ranks = len(candidates) - behind.sum(1)
    probabilities = jnp.exp(best_logits - jax.nn.logsumexp(logits, axis=1, keepdims=True))
    return best, probabilities, jnp.where(candidates[answers], ranks, 0)
