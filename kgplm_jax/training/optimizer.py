"""AdamW, with a linear warm-up and a linear or a cosine decay."""

import jax
import optax

from kgplm_jax.config import TrainConfig


def schedule(config: TrainConfig, steps: int) -> optax.Schedule:
    """Returns the learning rate by update, from 0. It is above 0 in the first and last update."""
    warmup = max(1, min(round(config.warmup_share * steps), config.max_warmup_steps or steps))
    peak, decay_steps = config.learning_rate, steps - warmup + 1
    decay = {
        "linear": optax.linear_schedule(peak, 0, decay_steps),
        "cosine": optax.cosine_decay_schedule(peak, decay_steps),
    }[config.decay]
    rate = optax.join_schedules([optax.linear_schedule(0, peak, warmup), decay], [warmup])
    return lambda done: rate(done + 1)


def adamw(config: TrainConfig, steps: int) -> optax.GradientTransformation:
    return optax.chain(
        optax.clip_by_global_norm(config.max_gradient_norm),
        optax.adamw(
            schedule(config, steps),
            b1=config.beta1,
            b2=config.beta2,
            eps=config.epsilon,
            weight_decay=config.weight_decay,
            # Only matrices decay. The vectors are biases and norms.
            mask=lambda weights: jax.tree.map(lambda array: array.ndim > 1, weights),
        ),
    )
