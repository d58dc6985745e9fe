"""Masks whole spans and nothing else, always with the mask token."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, PRNGKeyArray

from data_prep.corpus import Row
from kgplm_jax.pretraining.corruption import Corrupted, Vocabulary
from kgplm_jax.pretraining.selection import Selection, budget


def mask_spans(
    key: PRNGKeyArray, row: Row, vocabulary: Vocabulary, ratio: float, span_probability: float
) -> Corrupted:
    span_ids = jnp.where(vocabulary.ordinary(row), row.span_ids, -1)
    chosen = select_spans(key, span_ids, jnp.asarray(row.segments), ratio, span_probability)
    return Corrupted(jnp.where(chosen, vocabulary.mask_id, row.tokens), Selection(chosen, chosen))


def select_spans(
    key: PRNGKeyArray,
    span_ids: Int[Array, " length"],
    segments: Int[Array, " length"],
    ratio: float,
    probability: float,
) -> Bool[Array, " length"]:
    """Selects each span with `probability`, up to `ratio` of the row's length in all.

    In each segment at least one span is selected and, if it has several, at least one is not.
    """
    (length,) = span_ids.shape
    sizes = jax.ops.segment_sum(jnp.ones(length, jnp.int32), span_ids, length)
    owners = jnp.where(sizes > 0, jax.ops.segment_max(segments, span_ids, length), 0)
    draws, turns = jax.random.uniform(key, (2, length))
    lowest = draws == jax.ops.segment_min(draws, owners, length + 1)[owners]
    highest = draws == jax.ops.segment_max(draws, owners, length + 1)[owners]
    allowed = budget(ratio, length)
    wanted = (lowest | (draws < probability) & ~highest) & (sizes <= allowed)
    order = jnp.argsort(turns)
    spent = jnp.zeros(length, jnp.int32).at[order].set(jnp.cumsum((wanted * sizes)[order]))
    return (span_ids >= 0) & (wanted & (spent <= allowed))[span_ids]
