"""Sampling from a distribution over the vocabulary."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

_GROUP = 512


def sample(
    key: PRNGKeyArray, logits: Float[Array, "picks vocabulary"], allowed: Bool[Array, " vocabulary"]
) -> Int[Array, " picks"]:
    """Samples one of the `allowed` tokens at each position, at temperature 1.

    It first draws a group of tokens by their total probability, then a token in that group. This
    gives the same distribution as a single draw, with a hundredth of the random numbers.
    """
    picks, size = logits.shape
    group_key, token_key = jax.random.split(key)
    weights = jnp.where(allowed, jnp.exp(logits - logits.max(-1, keepdims=True)), 0)
    totals = jnp.pad(weights, [(0, 0), (0, -size % _GROUP)]).reshape(picks, -1, _GROUP).sum(-1)
    group = jax.random.categorical(group_key, jnp.log(totals))
    members = group[:, None] * _GROUP + jnp.arange(_GROUP)
    within = jnp.take_along_axis(logits, members, axis=1, mode="clip")
    eligible = allowed.at[members].get(mode="fill", fill_value=False)
    return group * _GROUP + jax.random.categorical(token_key, jnp.where(eligible, within, -jnp.inf))
