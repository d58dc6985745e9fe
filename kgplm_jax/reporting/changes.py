"""Compares a model before and after training, and tells a clear change from noise."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rich.text import Text

from kgplm_jax.reporting.display import literal
from kgplm_jax.workdir.folder import Results

CLEAR_RISE = 0.25  # of a loss, in nats
Z = 1.96  # for 95% intervals
_LANGUAGE_LOSSES = ("generator_loss", "lm_loss", "masked_lm_loss")


class Estimate(NamedTuple):
    """A value with its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of_shares(
        cls, shares: Sequence[float], weights: Sequence[float] | None = None
    ) -> "Estimate":
        """Returns the mean of values from 0 to 1 in percent, with Wilson's interval.

        Its sample size is the number of right-or-wrong answers that would have the same variance.
        """
        values = np.array(shares, float)
        weight = np.ones(len(values)) if weights is None else np.array(weights, float)
        weight /= weight.sum()
        mean = min(1.0, float(weight @ values))
        variance = float(weight**2 @ (values - mean) ** 2)
        size = mean * (1 - mean) / variance if variance > 1e-12 else 1 / float(weight @ weight)
        centre = (size * mean + Z**2 / 2) / (size + Z**2)
        margin = Z * (size * mean * (1 - mean) + Z**2 / 4) ** 0.5 / (size + Z**2)
        low, high = np.clip([centre - margin, centre + margin], [0, mean], [mean, 1]).tolist()
        return cls(100 * mean, 100 * low, 100 * high)


class Change(NamedTuple):
    """Two models' scores on the same questions or sentences."""

    before: Estimate
    after: Estimate
    difference: Estimate
    size: int

    @classmethod
    def of_answers(cls, before: Sequence[bool], after: Sequence[bool]) -> "Change":
        """Compares P@1, with Wilson's intervals, and Bonett and Price's (2012) for the change."""
        pairs, size = list(zip(before, after, strict=True)), len(before)
        gains, losses = pairs.count((False, True)), pairs.count((True, False))
        gained, lost = (gains + 1) / (size + 2), (losses + 1) / (size + 2)
        margin = Z * ((gained + lost - (gained - lost) ** 2) / (size + 2)) ** 0.5
        low, high = max(-1, gained - lost - margin), min(1, gained - lost + margin)
        difference = Estimate(100 * (gains - losses) / size, 100 * low, 100 * high)
        return cls(Estimate.of_shares(before), Estimate.of_shares(after), difference, size)

    @classmethod
    def of_losses(cls, before: np.ndarray, after: np.ndarray) -> "Change":
        return cls(_mean(before), _mean(after), _mean(after - before), len(before))

    @property
    def rose(self) -> bool:
        return self.difference.low > 0

    @property
    def fell(self) -> bool:
        return self.difference.high < 0


def _mean(values: np.ndarray) -> Estimate:
    mean, margin = float(values.mean()), float(Z * values.std(ddof=1) / len(values) ** 0.5)
    return Estimate(mean, mean - margin, mean + margin)


def risen_losses(before: Results, after: Results) -> list[str]:
    """Describes each language-modelling loss that is clearly higher than at the start."""
    return [
        f"the loss on {name} rose from {before[name][key]:.2f} to {scores[key]:.2f}"
        for name, scores in after.items()
        for key in _LANGUAGE_LOSSES
        if key in scores and scores[key] > before.get(name, {}).get(key, np.inf) + CLEAR_RISE
    ]


def warning(worse: list[str], cure: str) -> list[Text]:
    """Returns the last lines of a run, which are none if nothing got worse."""
    text = f"warning: the model got clearly worse: {'; '.join(worse)}. {cure}"
    return [literal(text, "yellow")] if worse else []
