"""K-MASK and K-Replace. Each corrupts one row, with static shapes; use `vmap` for a batch."""

from collections.abc import Collection
from fractions import Fraction
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int, PRNGKeyArray

from data_prep.corpus import Row
from data_prep.corpus.replacements import Table
from kgplm_jax.pretraining.selection import Selection, select


class Vocabulary(NamedTuple):
    mask_id: Int[Array, ""]
    ordinary_ids: Int[Array, " ordinary"]
    is_ordinary: Bool[Array, " vocabulary"]

    @classmethod
    def of(cls, size: int, special_ids: Collection[int], mask_id: int) -> "Vocabulary":
        is_ordinary = ~np.isin(np.arange(size), list(special_ids))
        arrays: Any = np.int32(mask_id), np.flatnonzero(is_ordinary).astype(np.int32), is_ordinary
        return cls(*arrays)

    def ordinary(self, row: Row) -> Bool[Array, "*batch length"]:
        """Marks the tokens that are neither special nor padding."""
        return jnp.asarray(self.is_ordinary)[row.tokens] & (row.segments > 0)


class Lookups(NamedTuple):
    """Arrays that every step reads. They are passed as arguments, so they are not compiled in."""

    vocabulary: Vocabulary
    table: Table


class Corrupted(NamedTuple):
    tokens: Int[Array, "*batch length"]
    selection: Selection


def k_mask(
    key: PRNGKeyArray, row: Row, vocabulary: Vocabulary, ratio: float, span_probability: float
) -> Corrupted:
    """Masks spans and single tokens by RoBERTa's 80/10/10 rule, with one draw for a whole span."""
    selection_key, rule_key, token_key = jax.random.split(key, 3)
    span_ids, length = jnp.asarray(row.span_ids), len(row.tokens)
    selection = select(selection_key, vocabulary.ordinary(row), span_ids, ratio, span_probability)
    span_draws, token_draws = jax.random.uniform(rule_key, (2, length))
    draws = jnp.where(selection.in_span, span_draws[span_ids], token_draws)
    random = jax.random.choice(token_key, vocabulary.ordinary_ids, (length,))
    masked = jnp.where(draws < 0.8, vocabulary.mask_id, jnp.where(draws < 0.9, random, row.tokens))
    return Corrupted(jnp.where(selection.tokens, masked, row.tokens), selection)


def k_replace(
    key: PRNGKeyArray,
    row: Row,
    vocabulary: Vocabulary,
    table: Table,
    ratio: float,
    span_probability: float,
    max_span_share: float = 1.0,
) -> Corrupted:
    """Replaces spans by the name of another entity of their class, and single tokens at random."""
    selection_key, name_key, token_key = jax.random.split(key, 3)
    length = len(row.tokens)
    max_spans = None
    if max_span_share < 1:
        caps = jnp.array([int(Fraction(str(max_span_share)) * n) for n in range(length + 1)])
        max_spans = caps[row.span_ids.max() + 1]
    ordinary, span_ids = vocabulary.ordinary(row), replaceable_spans(row)
    selection = select(selection_key, ordinary, span_ids, ratio, span_probability, max_spans)
    random = jax.random.choice(token_key, vocabulary.ordinary_ids, (length,))
    fakes = jnp.where(selection.in_span, fake_names(name_key, row, table), random)
    return Corrupted(jnp.where(selection.tokens, fakes, row.tokens), selection)


def replaceable_spans(row: Row) -> Int[Array, " length"]:
    """Returns `row.span_ids`, with -1 for spans for which the table has no other entity."""
    return jnp.where(jnp.asarray(row.span_classes)[row.span_ids] >= 0, row.span_ids, -1)


def fake_names(key: PRNGKeyArray, row: Row, table: Table) -> Int[Array, " length"]:
    """Returns the row's tokens with every replaceable span replaced by another entity's name."""
    row, table = jax.tree.map(jnp.asarray, (row, table))
    if not len(table.entities):
        return row.tokens
    span_ids, positions = replaceable_spans(row), jnp.arange(len(row.tokens))
    offsets = positions - jax.ops.segment_min(positions, span_ids, len(positions))[span_ids]
    names = _other_names(key, table, row)[span_ids]
    return jnp.where(span_ids >= 0, table.pieces[table.piece_starts[names] + offsets], row.tokens)


def _other_names(key: PRNGKeyArray, table: Table, row: Row) -> Int[Array, " spans"]:
    """Draws a name for each span from the mentions of the other entities in its class."""
    classes, entities = row.span_classes, row.span_entities
    first, end = table.class_starts[classes], table.class_starts[classes + 1]
    own_first, own_end = _bisect(table.entities, jnp.stack([entities, entities + 1]), first, end)
    before = table.mentions_before
    own = before[own_end] - before[own_first]
    mention = jax.random.randint(key, classes.shape, before[first], before[end] - own)
    mention += jnp.where(mention >= before[own_first], own, 0)
    return _bisect(before, mention + 1, first, end) - 1


def _bisect(ascending: ArrayLike, values: ArrayLike, low: ArrayLike, high: ArrayLike) -> Array:
    """Does `bisect.bisect_left` for many values at once, each with its own `low` and `high`."""
    ascending, values = jnp.asarray(ascending), jnp.asarray(values)

    def halve(_: int, bounds: tuple[Array, Array]) -> tuple[Array, Array]:
        low, high = bounds
        middle = (low + high) // 2
        right = (middle < high) & (ascending[middle] < values)
        return jnp.where(right, middle + 1, low), jnp.where(right, high, middle)

    bounds = jnp.broadcast_to(low, values.shape), jnp.broadcast_to(high, values.shape)
    return jax.lax.fori_loop(0, len(ascending).bit_length(), halve, bounds)[0]
