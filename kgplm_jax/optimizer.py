"""AdamW, with a linear warm-up and a linear or a cosine decay."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import optax

from kgplm_jax.config import Train


def schedule(config: Train, steps: int) -> optax.Schedule:
    """The rate of each update, counted from 0. Neither the first nor the last is wasted at 0."""
    warmup = max(1, min(round(config.warmup_share * steps), config.max_warmup_steps or steps))

    def rate(done: Any) -> Any:
        # Plain arithmetic: the log asks for a rate on the host, without waiting for the device.
        rising, falling = (done + 1) / warmup, (steps - done) / (steps - warmup + 1)
        if config.decay == "cosine":
            falling = (math.sin if isinstance(done, int) else jnp.sin)(falling * math.pi / 2) ** 2
        return config.learning_rate * (rising * (done < warmup) + falling * (done >= warmup))

    return rate


def adamw(config: Train, steps: int) -> optax.GradientTransformation:
    return optax.chain(
        optax.clip_by_global_norm(config.max_gradient_norm),
        optax.adamw(
            schedule(config, steps),
            b1=config.beta1,
            b2=config.beta2,
            eps=config.epsilon,
            weight_decay=config.weight_decay,
            # Biases and norms, which do not decay, are the vectors.
            mask=lambda weights: jax.tree.map(lambda array: array.ndim > 1, weights),
        ),
    )
