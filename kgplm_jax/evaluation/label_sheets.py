"""The predictions for several sets of a task: their scores, and their files. No JAX here."""

import string
from typing import Any, NamedTuple

import numpy as np

from kgplm_jax.data.task_files import Examples
from kgplm_jax.data.task_table import Spec
from kgplm_jax.evaluation import label_scores, printing
from kgplm_jax.workdir import Results, Workdir, write_json, write_lines


class Sheet(NamedTuple):
    examples: Examples
    outputs: list[np.ndarray]


def decide(output: np.ndarray, spec: Spec) -> Any:
    """A score, or the number of a class or an answer."""
    return float(output[0]) if spec.graded else int(output.argmax())


def results(sheets: list[Sheet], spec: Spec) -> Results:
    pairs = {
        examples.name: [
            (example.label, decide(output, spec))
            for example, output in zip(examples.items, outputs, strict=True)
        ]
        for examples, outputs in sheets
    }
    labelled = [own for own in pairs.values() if own[0][0] is not None]
    if len(labelled) > 1:
        pairs["pooled"] = [pair for own in labelled for pair in own]
    found = {}
    for name, own in pairs.items():
        labels, predictions = zip(*own, strict=True)
        scores = {} if labels[0] is None else label_scores.scores(spec, labels, predictions)
        found[name] = scores | {"examples": len(own)}
    return found


def save(sheets: list[Sheet], spec: Spec, workdir: Workdir) -> None:
    def written(label: Any) -> Any:
        if spec.graded or label is None:
            return label
        names = spec.classes or string.ascii_uppercase
        return names[label] if label < len(names) else str(label + 1)

    for examples, outputs in sheets:
        lines = [
            {
                "id": example.id,
                "prediction": written(decide(output, spec)),
                "label": written(example.label),
                "scores": output.tolist(),
            }
            for example, output in zip(examples.items, outputs, strict=True)
        ]
        name = examples.name if len(sheets) > 1 else ""
        write_lines(workdir.predictions(name, ".jsonl"), lines)


def report(sheets: list[Sheet], spec: Spec, workdir: Workdir) -> Results:
    """Saves and prints all that a job without training found."""
    found = results(sheets, spec)
    skipped = {examples.name: examples.skipped for examples, _ in sheets}
    save(sheets, spec, workdir)
    printing.write_skips(workdir, skipped)
    write_json(workdir.results, found)
    printing.print_scores(found, skipped)
    print(f"The predictions are in {workdir.home}")
    return found
