"""Scores the predictions for a task, and formats them as files. Does not import JAX."""

import statistics
import string
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from kgplm_jax.classification.datasets import ExampleSet
from kgplm_jax.classification.tasks import TaskSpec
from kgplm_jax.reporting.results import Outcome
from kgplm_jax.workdir.folder import Results, predictions_files


class LabelledSet(NamedTuple):
    examples: ExampleSet
    outputs: list[np.ndarray]


def decide(output: np.ndarray, spec: TaskSpec) -> Any:
    """Returns the prediction for a model output: a score, or the index of a class or a choice."""
    return float(output[0]) if spec.graded else int(output.argmax())


def results(sets: list[LabelledSet], spec: TaskSpec) -> Results:
    pairs = {
        examples.name: [
            (example.label, decide(output, spec))
            for example, output in zip(examples.items, outputs, strict=True)
        ]
        for examples, outputs in sets
    }
    dev = (pairs[each.name] for each, _ in sets if not each.is_test)
    labelled = [own for own in dev if own[0][0] is not None]
    if len(labelled) > 1:
        pairs["pooled"] = [pair for own in labelled for pair in own]
    for examples, _ in sets:
        rest = [pair for n, pair in enumerate(pairs[examples.name]) if n not in examples.seen]
        if examples.seen and rest and rest[0][0] is not None:
            pairs[f"{examples.name}/unseen"] = rest
    found = {}
    for name, own in pairs.items():
        labels, predictions = zip(*own, strict=True)
        metrics = {} if labels[0] is None else scores(spec, labels, predictions)
        if metrics and spec.classes:  # the accuracy of always giving the commonest class
            metrics["majority"] = 100 * max(Counter(labels).values()) / len(labels)
        found[name] = metrics | {"examples": len(own)}
    return found


def dev_score(sets: list[LabelledSet], spec: TaskSpec) -> float:
    """Returns the mean of the task's metrics, on the examples that were not trained on."""
    pairs = [
        (example.label, decide(output, spec))
        for examples, outputs in sets
        for number, (example, output) in enumerate(zip(examples.items, outputs, strict=True))
        if example.label is not None and number not in examples.seen
    ]
    # By accuracy alone, an early step that always gives the commonest class could win.
    return statistics.fmean(scores(spec, *zip(*pairs, strict=True)).values()) if pairs else 0.0


def outcome(sets: list[LabelledSet], spec: TaskSpec) -> Outcome:
    def written(label: Any) -> Any:
        if spec.graded or label is None:
            return label
        names = spec.classes or string.ascii_uppercase
        return names[label] if label < len(names) else str(label + 1)

    lines = {
        examples.name: [
            {
                "id": example.id,
                "prediction": written(decide(output, spec)),
                "label": written(example.label),
                "scores": output.tolist(),
            }
            for example, output in zip(examples.items, outputs, strict=True)
        ]
        for examples, outputs in sets
    }
    skipped = {examples.name: examples.skipped for examples, _ in sets}
    return Outcome(results(sets, spec), predictions_files(lines, ".jsonl"), skipped)


def scores(spec: TaskSpec, labels: Sequence, predictions: Sequence) -> dict[str, float]:
    truth, guesses = np.asarray(labels), np.asarray(predictions)
    return {metric: 100 * float(_score(metric, truth, guesses)) for metric in spec.metrics}


def _score(metric: str, truth: np.ndarray, guesses: np.ndarray) -> float:
    if metric == "accuracy":
        return np.mean(truth == guesses)
    if metric in ("f1", "macro_f1"):
        classes = [1] if metric == "f1" else np.union1d(truth, guesses)
        return float(np.mean([_f1(truth == each, guesses == each) for each in classes]))
    # The correlation with a constant is undefined. It is reported as 0.
    if not all(np.isfinite(side).all() and np.ptp(side) for side in (truth, guesses)):
        return 0.0
    # Imported here because they take longer to import than a small file takes to label.
    from scipy import stats
    from sklearn import metrics

    if metric == "matthews":
        return metrics.matthews_corrcoef(truth, guesses)
    correlate = stats.pearsonr if metric == "pearson" else stats.spearmanr
    return correlate(truth.astype(float), guesses.astype(float)).statistic


def _f1(truth: np.ndarray, guesses: np.ndarray) -> float:
    return 2 * np.sum(truth & guesses) / max(1, truth.sum() + guesses.sum())
