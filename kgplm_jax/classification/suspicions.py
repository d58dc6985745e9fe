"""Warns of what may be a mistake in a task's data, but may also be meant."""

from collections.abc import Iterator

from data_prep.common.errors import listed
from kgplm_jax.classification.datasets import ExampleSet
from kgplm_jax.classification.labels import PERHAPS_MISSING, PLACEHOLDER, look_like_scores
from kgplm_jax.classification.tasks import TaskSpec
from kgplm_jax.reporting.display import printable

_CURE = 'If it means "no label", leave those cells empty'


def warnings(
    spec: TaskSpec, sets: list[ExampleSet], training: ExampleSet | None = None
) -> list[str]:
    found = list(_of_training(spec, training, sets)) if training else []
    for examples in sets:
        if _has_lone_minus_one(spec, examples):
            found.append(f"-1 is scored like any label in {examples.name}. {_CURE}")
    return [printable(f"warning: {each}") for each in found]


def _of_training(spec: TaskSpec, training: ExampleSet, sets: list[ExampleSet]) -> Iterator[str]:
    many = len(spec.classes) > 2
    odd = [e for e in spec.classes if (many if e in ("-", "-1") else PERHAPS_MISSING.fullmatch(e))]
    for label in odd + ["-1"] * _has_lone_minus_one(spec, training):
        yield f"{label} is trained on like any label. {_CURE}"
    if look_like_scores(spec):
        yield (
            f"the {len(spec.classes)} labels look like scores, but each is learnt as a class. For "
            "scores, add --config.data.task=regression"
        )
    if count := training.skipped.get(PLACEHOLDER):
        yield f"a label like NaN or -1 leaves its row out ({count:,}). If it is a class, rename it"
    for spellings in training.merged:
        yield f"the labels {listed(spellings)} are read as one class"
    for examples in sets:
        name, items, seen = examples.name, examples.items, len(examples.seen)
        if items[0].label is None:
            yield f"{name} has no labels under `{spec.label}`, so it is not scored"
        elif seen == len(items):
            yield f"{name} is also trained on"
        elif seen:
            share = f"{seen:,} of the {len(items):,} examples of {name}"
            yield f"the training files hold {share}. {name}/unseen is scored without them."


def _has_lone_minus_one(spec: TaskSpec, examples: ExampleSet) -> bool:
    """Says whether -1 is the only negative score."""
    return spec.graded and {each.label for each in examples.items if (each.label or 0) < 0} == {-1}
