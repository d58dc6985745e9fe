"""A task's usual metrics, in percent."""

from collections.abc import Sequence

import numpy as np

from kgplm_jax.data.task_table import CORRELATIONS, Spec


def scores(spec: Spec, labels: Sequence, predictions: Sequence) -> dict[str, float]:
    truth, guesses = np.asarray(labels), np.asarray(predictions)
    return {metric: 100 * float(_score(metric, truth, guesses)) for metric in spec.metrics}


def _score(metric: str, truth: np.ndarray, guesses: np.ndarray) -> float:
    # Each takes a second to import.
    from scipy import stats
    from sklearn import metrics

    if metric in (*CORRELATIONS, "matthews"):
        # A correlation with a constant is undefined. It counts as none.
        if not all(np.isfinite(side).all() and np.ptp(side) for side in (truth, guesses)):
            return 0.0
        if metric == "matthews":
            return metrics.matthews_corrcoef(truth, guesses)
        correlate = stats.pearsonr if metric == "pearson" else stats.spearmanr
        return correlate(truth.astype(float), guesses.astype(float)).statistic
    if metric == "accuracy":
        return metrics.accuracy_score(truth, guesses)
    average = {"f1": "binary", "macro_f1": "macro"}[metric]
    return metrics.f1_score(truth, guesses, average=average, zero_division=0.0)
