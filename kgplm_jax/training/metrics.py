"""Metrics are kept as sums, so that micro-batches and devices add up to the whole batch."""

import operator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

_AUC_BINS = 4096
_AUC_RANGE = 16.0  # the bins cover logits from minus this to plus this


class Mean(NamedTuple):
    total: Float[Array, ""]
    weight: Float[Array, ""]

    @classmethod
    def of(cls, values: Array, where: Bool[Array, "..."]) -> "Mean":
        return cls(jnp.where(where, values, 0).sum(dtype=jnp.float32), where.sum(dtype=jnp.float32))

    def value(self) -> float | None:
        return float(self.total / self.weight) if self.weight else None


class Perplexity(Mean):
    """Accumulates a mean loss, and reports its exponential."""

    def value(self) -> float | None:
        return float(np.exp(min(float(self.total / self.weight), 80))) if self.weight else None


class Auc(NamedTuple):
    """The area under the ROC curve, computed from histograms of the logits."""

    positives: Float[Array, " bins"]
    negatives: Float[Array, " bins"]

    @classmethod
    def of(cls, logits: Array, positive: Bool[Array, "..."], negative: Bool[Array, "..."]) -> "Auc":
        bins = ((logits + _AUC_RANGE) * (_AUC_BINS / 2 / _AUC_RANGE)).astype(jnp.int32)
        counts = jnp.zeros(_AUC_BINS).at[bins.clip(0, _AUC_BINS - 1)]
        return cls(*(counts.add(label.astype(jnp.float32)) for label in (positive, negative)))

    def value(self) -> float | None:
        positives, negatives = np.asarray(self, np.float64)
        pairs = positives.sum() * negatives.sum()
        return float(positives @ (negatives.cumsum() - negatives / 2) / pairs) if pairs else None


Metrics = dict[str, Mean | Auc]


def add(a: Metrics, b: Metrics) -> Metrics:
    return jax.tree.map(operator.add, a, b)


def summarize(metrics: Metrics, loss_weights: dict[str, float]) -> dict[str, float]:
    """Returns plain numbers: losses in nats, scores in percent. Empty scores are left out."""
    values = {name: metric.value() for name, metric in jax.device_get(metrics).items()}
    losses = {name: values.pop(name) or 0.0 for name in loss_weights}
    scores = {
        name: value if isinstance(metrics[name], Perplexity) else 100 * value
        for name, value in values.items()
        if value is not None
    }
    return {"loss": sum(loss_weights[name] * losses[name] for name in losses), **losses, **scores}
