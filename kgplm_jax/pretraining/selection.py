"""Selects the tokens that K-MASK and K-Replace corrupt (the paper's sections 3.2 and 3.3).

The paper loops until the budget is spent: a coin flip picks an unused span or an unused single
token. A span is skipped if it exceeds the budget or contains a token that is already selected.

We get the same distribution without one iteration per pick. All random numbers are drawn first: the
order of the spans, the order of the tokens, and the number of single tokens before each span.
Whether a span is taken then depends only on which earlier spans were taken. So we guess this for
all spans at once, and correct the guess until it stops changing. Each round settles at least one
more span, and a few rounds usually settle them all.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int, PRNGKeyArray


class Selection(NamedTuple):
    tokens: Bool[Array, "*batch length"]
    in_span: Bool[Array, "*batch length"]  # selected as part of a whole span


def budget(ratio: float, tokens: int) -> int:
    """Returns `ratio * tokens`, rounded half up, and at least 1 unless the product is 0."""
    exact = Fraction(str(ratio)) * tokens
    return max(1, math.floor(exact + Fraction(1, 2))) if exact else 0


def select(
    key: PRNGKeyArray,
    ordinary: Bool[Array, " length"],
    span_ids: Int[Array, " length"],
    ratio: float,
    span_probability: float,
    max_spans: Int[Array, ""] | None = None,
) -> Selection:
    """Selects exactly `budget` of a row's ordinary tokens. `span_ids` is -1 outside spans."""
    (length,) = ordinary.shape
    allowed = jnp.array([budget(ratio, n) for n in range(length + 1)])[ordinary.sum()]
    span_draws, token_draws, coin_draws = jax.random.uniform(key, (3, length))
    spanned = ordinary & (span_ids >= 0)

    # From here on, spans are numbered in the random order in which they are tried.
    exists = jax.ops.segment_sum(spanned.astype(jnp.int32), span_ids, length) > 0
    turns = _ranks(jnp.where(exists, span_draws, 2.0))[span_ids]
    ranks = _ranks(jnp.where(ordinary, token_draws, 2.0))
    sizes = jax.ops.segment_sum(spanned.astype(jnp.int32), turns, length)
    first_ranks = jax.ops.segment_min(jnp.where(spanned, ranks, length), turns, length)
    singles_before = _tails_before_each_head(coin_draws, span_probability)
    spans = jnp.arange(length)

    def correct(guess: Array) -> Array:
        spent = singles_before + jnp.cumsum(guess * sizes) - guess * sizes
        # Single-token picks skip the tokens that an earlier span has already taken.
        passed_over = (
            (spanned & guess[turns]) & (turns < spans[:, None]) & (ranks < first_ranks[:, None])
        ).sum(1)
        intact = first_ranks - passed_over >= singles_before
        taken = (sizes > 0) & intact & (spent + sizes <= allowed)
        return taken if max_spans is None else taken & (jnp.cumsum(guess) - guess < max_spans)

    _, taken = jax.lax.while_loop(
        lambda guesses: (guesses[0] != guesses[1]).any(),
        lambda guesses: (guesses[1], correct(guesses[1])),
        (jnp.ones(length, bool), jnp.zeros(length, bool)),
    )
    in_span = spanned & taken[turns]
    free = ordinary & ~in_span
    free_in_order = jnp.zeros(length, bool).at[ranks].set(free)
    singles = free & (jnp.cumsum(free_in_order)[ranks] <= allowed - in_span.sum())
    return Selection(in_span | singles, in_span)


def _ranks(draws: Array) -> Array:
    return jnp.zeros(len(draws), jnp.int32).at[jnp.argsort(draws)].set(jnp.arange(len(draws)))


def _tails_before_each_head(draws: Array, heads: float) -> Array:
    """Counts the tails before each head. Runs are geometric; a row's length spends any budget."""
    if heads in (0, 1):
        return jnp.full(len(draws), len(draws) * (heads == 0))
    runs = jnp.minimum(jnp.log1p(-draws) / math.log1p(-heads), len(draws))
    return jnp.cumsum(runs.astype(jnp.int32))
