"""Reads a task's files, official or the user's own, into sets of examples."""

import collections
import hashlib
from pathlib import Path
from typing import NamedTuple

import msgspec

from data_prep import tables
from data_prep.common import lines, paths
from data_prep.common.errors import UserError
from kgplm_jax import splits
from kgplm_jax.classification.labels import labels_of, learn_classes, without_placeholders
from kgplm_jax.classification.rows import TaskFile, read_file
from kgplm_jax.classification.tasks import TaskSpec


class Example(NamedTuple):
    id: str
    texts: tuple[str, ...]  # For multiple choice: the context, and the question or "".
    choices: tuple[str, ...]
    label: int | float | None  # The index of a class or a choice, or a score.


class ExampleSet(NamedTuple):
    name: str
    items: list[Example]
    skipped: dict[str, int]  # The number of skipped rows, by reason.
    merged: tuple[tuple[str, ...], ...] = ()  # The spellings of each class that has several.
    seen: frozenset[int] = frozenset()  # The indices of the examples that were also trained on.
    is_test: bool = False  # It is scored only at the end, and is not pooled with the dev sets.

    def beside(self, training: "ExampleSet") -> "ExampleSet":
        known = {(each.texts, each.choices) for each in training.items}
        return self._replace(
            seen=frozenset(n for n, x in enumerate(self.items) if (x.texts, x.choices) in known)
        )


def read_training(path: str, spec: TaskSpec, *scoring_paths: str) -> tuple[TaskSpec, ExampleSet]:
    """Reads all files as one set. Also returns `spec` with the columns and classes found there."""
    chosen = splits.for_training(path, _kinds(spec), *scoring_paths)
    files = [read_file(file, spec, needs_labels=True) for file in chosen]
    spec = files[0].spec
    if spec.lacks_classes:
        spec = learn_classes(path, spec, [row.label for file in files for row in file.rows])
    examples = _merge("train", files, spec)
    if examples.items[0].label is None:
        raise UserError(
            f"{path}: every label under `{spec.label}` is like NaN or -1, so there is "
            "none; training needs labels"
        )
    return spec, examples


def read_sets(
    path: str, spec: TaskSpec, needs_labels: bool = False, training_path: str = ""
) -> list[ExampleSet]:
    """Returns one set for each file, or for each folder of RACE passages."""
    if spec.lacks_classes:
        raise UserError(
            f"data.task is {spec.name}, whose classes only fine-tuning can teach: name a "
            "fine-tuned model, or set data.task to sst2 for sentiment or cola for acceptability."
        )
    return _sets(splits.for_scoring(path, _kinds(spec), training_path), spec, needs_labels)


def read_test_sets(path: str, spec: TaskSpec, dev: list[ExampleSet]) -> list[ExampleSet]:
    """Refuses a dev set, and renames a set that only has the name of one."""
    sets = _sets(splits.for_testing(path, _kinds(spec)), spec, needs_labels=False)
    for same in (each for each in sets if any(each.items == other.items for other in dev)):
        raise UserError(
            f"data.test_path: {same.name} is also in data.eval_path. Give it only once."
        )
    taken = {each.name.lower() for each in dev}
    return [
        x._replace(name="test-" * (x.name.lower() in taken) + x.name, is_test=True) for x in sets
    ]


def _sets(files: list[Path], spec: TaskSpec, needs_labels: bool) -> list[ExampleSet]:
    groups: dict[Path, list[TaskFile]] = {}
    for file in files:
        is_passage = spec.name == "race" and lines.kind(file) == ".txt"
        place = file.absolute().parent if is_passage else file.absolute()
        groups.setdefault(place, []).append(read_file(file, spec, needs_labels))
    named = paths.named(list(groups))
    return [_merge(name, groups[place], spec) for name, place in named.items()]


def fingerprint(*sets: ExampleSet) -> str:
    digest = hashlib.sha256()
    for examples in sets:
        digest.update(msgspec.json.encode(len(examples.items)))
        for example in examples.items:
            digest.update(msgspec.json.encode(example))
    return digest.hexdigest()


def _kinds(spec: TaskSpec) -> splits.Kinds:
    passages = (".txt",) if spec.name == "race" else ()
    return splits.Kinds((*tables.ENDINGS, *passages))


def _merge(name: str, files: list[TaskFile], spec: TaskSpec) -> ExampleSet:
    files = [without_placeholders(file, spec) for file in files]
    items = [
        Example(row.id, row.texts, row.choices, label)
        for file in files
        for row, label in zip(file.rows, labels_of(file, spec), strict=True)
    ]
    skipped = sum((file.skipped for file in files), collections.Counter[str]())
    if not items:
        reasons = ", ".join(f"{reason}: {count}" for reason, count in skipped.items())
        raise UserError(f"{files[0].path} holds no example ({reasons}); check its columns")
    if len({item.label is None for item in items}) > 1:
        bare = next(file for file in files if file.rows and not file.rows[0].label)
        raise UserError(f"{bare.path} has no labels, unlike the files beside it; move it away")
    spellings = collections.defaultdict[object, set[str]](set)
    for row, item in zip((row for file in files for row in file.rows), items, strict=True):
        spellings[item.label].add(row.label)
    merged = [tuple(sorted(each)) for each in spellings.values() if spec.classes and len(each) > 1]
    return ExampleSet(name, items, dict(skipped), tuple(merged))
