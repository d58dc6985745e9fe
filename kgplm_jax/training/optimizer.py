"""AdamW, with a linear warm-up and a linear or a cosine decay."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, ArrayLike

from kgplm_jax.config import TrainConfig


class Schedule(NamedTuple):
    """An argument of the step, so that another rate or number of steps needs no compilation."""

    peak: ArrayLike
    warmup_steps: ArrayLike
    decay_steps: ArrayLike
    is_cosine: ArrayLike

    @classmethod
    def of(cls, config: TrainConfig, steps: int) -> "Schedule":
        warmup = max(1, min(round(config.warmup_share * steps), config.max_warmup_steps or steps))
        return cls(
            np.float32(config.learning_rate),
            np.int32(warmup),
            np.int32(steps - warmup + 1),
            np.bool_(config.decay == "cosine"),
        )

    def rate(self, done: ArrayLike) -> Array:
        """Returns the learning rate after `done` updates. It is above 0 in the first and last."""
        update = jnp.asarray(done) + 1
        left = 1 - (update - self.warmup_steps) / self.decay_steps
        decayed = jnp.where(self.is_cosine, jnp.sin(left * (np.pi / 2)) ** 2, left)
        warming = update / self.warmup_steps
        return jnp.where(update < self.warmup_steps, warming, decayed) * self.peak


def adamw(config: TrainConfig) -> optax.GradientTransformation:
    """Gives the updates for a rate of 1. The step multiplies them by the schedule's rate."""
    return _adamw(
        config.max_gradient_norm, config.beta1, config.beta2, config.epsilon, config.weight_decay
    )


@functools.cache  # equal settings give the same object, and so the same compiled step
def _adamw(
    max_norm: float, beta1: float, beta2: float, epsilon: float, weight_decay: float
) -> optax.GradientTransformation:
    return optax.chain(
        optax.clip_by_global_norm(max_norm),
        optax.adamw(
            1.0,
            b1=beta1,
            b2=beta2,
            eps=epsilon,
            weight_decay=weight_decay,
            # Only matrices decay. The vectors are biases and norms.
            mask=lambda weights: jax.tree.map(lambda array: array.ndim > 1, weights),
        ),
    )
