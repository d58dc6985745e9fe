"""Finds where each segment of a packed row starts and ends."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int


def starts(segments: Int[Array, "batch length"]) -> Int[Array, "batch length"]:
    """Returns, for each token, the position of the first token of its segment."""
    opens = segments != jnp.roll(segments, 1, axis=1)
    return jax.lax.cummax(jnp.where(opens, jnp.arange(segments.shape[1]), 0), axis=1)


def positions(segments: Int[Array, "batch length"]) -> Int[Array, "batch length"]:
    """Returns each token's position within its segment, from 0."""
    return jnp.arange(segments.shape[1]) - starts(segments)


def ends(segments: Int[Array, "batch length"]) -> Int[Array, "batch length"]:
    """Returns, for each token, the position just after the last token of its segment."""
    return segments.shape[1] - starts(segments[:, ::-1])[:, ::-1]
