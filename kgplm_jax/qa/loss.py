"""The QA loss: cross-entropy over a window's tokens for the answer's start and for its end."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from kgplm_jax.models.dropout import Seeds
from kgplm_jax.models.heads import QAModel
from kgplm_jax.qa.windows import Window
from kgplm_jax.training.metrics import Mean, Metrics


class QATask:
    @property
    def loss_weights(self) -> dict[str, float]:
        return {"answer_loss": 1.0}

    def prepare(
        self, rows: Window, keys: PRNGKeyArray, lookups: object
    ) -> tuple[Window, dict[str, Array]]:
        return rows, {"answer_loss": rows.targets.sum(), "tokens": (rows.segments > 0).sum()}

    def measure(
        self, model: QAModel, rows: Window, lookups: object, seeds: Seeds | None
    ) -> Metrics:
        hidden = model.encoder(rows.tokens, rows.segments, seeds, types=rows.types)
        logits = model.bounds(hidden, seeds)
        log_probabilities, is_best = jax.vmap(_within_windows)(logits, rows.segments)
        return {
            "answer_loss": Mean.of(-log_probabilities, rows.targets),
            "answer_accuracy": Mean.of(is_best, rows.targets),
        }


def _within_windows(
    logits: Float[Array, "length 2"], segments: Int[Array, " length"]
) -> tuple[Array, Array]:
    """Returns the log-softmax within each window of a row, and a mask of each window's choice.

    Of equal logits the first is chosen, as in a prediction.
    """
    count = len(segments) + 1
    highest = jax.ops.segment_max(jax.lax.stop_gradient(logits), segments, count)
    shifted = logits - highest[segments]
    totals = jax.ops.segment_sum(jnp.exp(shifted), segments, count)
    positions = jnp.arange(len(segments))[:, None]
    chosen = jax.ops.segment_min(jnp.where(shifted == 0, positions, count), segments, count)
    return shifted - jnp.log(totals[segments]), positions == chosen[segments]
