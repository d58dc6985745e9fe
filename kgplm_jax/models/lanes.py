"""A fine-tuned GPT over examples that have several sequences, each in a lane of its own."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, Shaped

from kgplm_jax import sharding
from kgplm_jax.models.dropout import Seeds, dropout, split, words
from kgplm_jax.models.heads import GPT
from kgplm_jax.models.transformer import Hidden

_NEVER = -1e9  # the score of an answer that an example does not have


def as_rows(array: Shaped[Array, "batch length lanes"]) -> Shaped[Array, "rows length"]:
    return sharding.by_row(array.swapaxes(1, 2).reshape(-1, array.shape[1]))


def run(
    model: GPT,
    tokens: Int[Array, "batch length lanes"],
    segments: Int[Array, "batch length lanes"],
    seeds: Seeds | None = None,
) -> tuple[Hidden, Float[Array, "batch length lanes outputs"]]:
    """The final states h, with each lane as a row, and h · Wy at each token."""
    batch, length, lanes = tokens.shape
    body_seeds, head_seeds = split(None if seeds is None else words(seeds, lanes).ravel(), 2)
    hidden = model.decoder(as_rows(tokens), as_rows(segments), body_seeds)
    dropped = dropout(hidden.astype(jnp.float32), head_seeds, model.decoder.sizes.dropout)
    return hidden, model.score(dropped).reshape(batch, lanes, length, -1).swapaxes(1, 2)


def combine(
    scores: Float[Array, "batch length lanes outputs"],
    extract: Bool[Array, "batch length lanes"],
    are_answers: bool,
) -> Float[Array, "batch length outputs"]:
    """At an example's end: a score for each answer, or else for each class.

    Wy is linear, so to add the scores of a pair's two orders is to add their states.
    """
    return jnp.where(extract, scores[..., 0], _NEVER) if are_answers else scores.sum(2)
