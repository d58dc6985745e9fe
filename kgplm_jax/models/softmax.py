"""The loss and the samples of a softmax over the vocabulary.

Logits are a step's largest array. The loss and the sampler both start from sums over groups of
them, which an accelerator computes together, in one pass.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from kgplm_jax.distributed import sharding

GROUP = 512
_NOTHING = -1e30  # the logit of a token that takes no part. With -inf, differences would be NaN.

Logits = Float[Array, "*shape classes"]


@jax.custom_vjp
def cross_entropy(
    logits: Logits, targets: Int[Array, "*shape"]
) -> tuple[Float[Array, "*shape"], Bool[Array, "*shape"]]:
    """Returns each target's loss, and whether the target has the highest logit."""
    return _forward(logits, targets)[0]


def sample(
    key: PRNGKeyArray, logits: Float[Array, "picks vocabulary"], allowed: Bool[Array, " vocabulary"]
) -> Int[Array, " picks"]:
    """Samples one of the `allowed` tokens at each position, at temperature 1.

    It first draws a group of tokens by their total probability, then a token in that group. This
    gives the same distribution as a single draw, with a hundredth of the random numbers.
    """
    group_key, token_key = jax.random.split(key)
    _, log_totals = _by_group(jnp.where(allowed, logits, _NOTHING))
    group = jax.random.categorical(group_key, log_totals)
    members = group[:, None] * GROUP + jnp.arange(GROUP)
    within = jnp.take_along_axis(logits, members, axis=1, mode="clip")
    eligible = allowed.at[members].get(mode="fill", fill_value=False)
    return group * GROUP + jax.random.categorical(token_key, jnp.where(eligible, within, -jnp.inf))


def _by_group(logits: Logits) -> tuple[Array, Array]:
    """Returns the highest logit of each group, and the log of its sum of exponentials."""
    *shape, classes = logits.shape
    size = min(GROUP, classes)
    padding = [(0, 0)] * len(shape) + [(0, -classes % size)]
    groups = jnp.pad(logits, padding, constant_values=_NOTHING).reshape(*shape, -1, size)
    if sharding.platform() == "cpu":  # it vectorizes only simple reductions
        return groups.max(-1), jax.nn.logsumexp(groups, -1)
    terms, nothing = (groups, jnp.ones_like(groups)), (jnp.float32(_NOTHING), jnp.float32(0))
    peak, total = jax.lax.reduce(terms, nothing, _merge, (len(shape) + 1,))
    return peak, peak + jnp.log(total)


def _merge(one: tuple[Array, Array], other: tuple[Array, Array]) -> tuple[Array, Array]:
    """Adds two sums of exponentials, each relative to its highest logit: the online softmax."""
    peak = jnp.maximum(one[0], other[0])
    return peak, one[1] * jnp.exp(one[0] - peak) + other[1] * jnp.exp(other[0] - peak)


def _forward(logits: Logits, targets: Array) -> tuple[tuple[Array, Array], tuple]:
    peaks, log_totals = _by_group(logits)
    log_total = jax.nn.logsumexp(log_totals, -1)
    own = jnp.take_along_axis(logits, targets[..., None], -1, mode="clip")[..., 0]
    return (log_total - own, own >= peaks.max(-1)), (logits, targets, log_total)


def _backward(saved: tuple, gradients: tuple) -> tuple[Array, None]:
    logits, targets, log_total = saved
    is_target = jnp.arange(logits.shape[-1]) == targets[..., None]
    return gradients[0][..., None] * (jnp.exp(logits - log_total[..., None]) - is_target), None


cross_entropy.defvjp(_forward, _backward)
