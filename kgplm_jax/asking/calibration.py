"""Turns an answer's score into the chance that it is right, by a logistic curve (Platt 1999)."""

import math
from collections.abc import Sequence

import numpy as np


def fit(outcomes: Sequence[tuple[float, bool]]) -> tuple[float, float]:
    """Returns a slope, which is above 0, and an intercept. `outcomes` are (score, is right)."""
    from sklearn.linear_model import LogisticRegression  # slow to import, and rarely needed

    scores, are_right = zip(*outcomes, strict=True)
    fitted = LogisticRegression(C=100).fit(np.array(scores)[:, None], are_right)
    return max(0.01, fitted.coef_.item()), fitted.intercept_.item()


def chance(curve: Sequence[float], score: float) -> float:
    slope, intercept = curve
    return (1 + math.tanh((slope * score + intercept) / 2)) / 2
