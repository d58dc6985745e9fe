"""Converts labels as people write them to a class index, a choice index or a score."""

import collections
import functools
import math
import re
import string
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

from msgspec.structs import replace

from data_prep.common.errors import UserError, listed
from kgplm_jax.classification.rows import TaskFile, TaskRow, clean
from kgplm_jax.classification.tasks import CORRELATIONS, TaskSpec, plain

MAX_CLASSES = 1000

_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[-+]?[0-9]+)?")


def learn_classes(path: str, spec: TaskSpec, labels: list[str]) -> TaskSpec:
    spellings: dict[str, str] = {}
    for label, _ in collections.Counter(labels).most_common():
        key = _label_key(label)
        spellings.setdefault(key, label if _number(label) is None else key)
    numbers = {key: number for key in spellings if (number := _number(key)) is not None}
    are_grades = len(numbers) > 2 or not all(each.is_integer() for each in numbers.values())
    if spec.kind == "similarity" and are_grades:
        return replace(spec, graded=True, metrics=CORRELATIONS)
    order = sorted(spellings, key=lambda key: (numbers.get(key, math.inf), key))
    classes = tuple(spellings[key] for key in order)
    if labels and not 2 <= len(classes) <= MAX_CLASSES:
        raise UserError(
            f"{path}: the labels under `{spec.label}` are {listed(classes)}, and a task has "
            f"2 to {MAX_CLASSES:,} classes; check data.label, or the labels"
        )
    return replace(spec, classes=classes)


def labels_of(file: TaskFile, spec: TaskSpec) -> list[Any]:
    if not (file.rows and file.rows[0].label):
        return [None] * len(file.rows)
    if spec.kind == "multiple_choice":
        return _correct_choices(file)
    indices = {
        _label_key(name): index
        for names in (spec.class_words, spec.classes)
        for index, name in enumerate(names)
    }
    labels = [
        _number(row.label) if spec.graded else indices.get(_label_key(row.label))
        for row in file.rows
    ]
    if None in labels:
        advice = "write a number" if spec.graded else f"use one of {listed(spec.classes)}"
        raise _unknown(file.rows[labels.index(None)], advice)
    return labels


def _correct_choices(file: TaskFile) -> list[Any]:
    """Returns each row's correct choice. All label notations that fit every row must agree."""

    def among(
        names: Iterable[object], key: Callable[[str], str] = _label_key
    ) -> Callable[[TaskRow], int | None]:
        indices = {key(str(name)): index for index, name in enumerate(names)}

        def index_of(row: TaskRow) -> int | None:
            index = indices.get(key(row.label))
            return index if index is not None and index < len(row.choices) else None

        return index_of

    def by_text(row: TaskRow) -> int | None:
        label = clean(row.label)
        return row.choices.index(label) if label in row.choices else among(row.choices)(row)

    spec, rows = file.spec, file.rows
    max_choices = max(len(row.choices) for row in rows)
    firsts = (0, 1) if spec.first_choice is None else (spec.first_choice,)
    notations = {"columns": among(spec.choices, plain), "letters": among(string.ascii_lowercase)}
    notations |= {f"numbers from {n}": among(range(n, n + max_choices)) for n in firsts}
    notations["the answers' texts"] = by_text
    readings = {name: list(map(parse, rows)) for name, parse in notations.items()}
    best = min(readings, key=lambda name: readings[name].count(None))
    labels = readings[best]
    if None in labels:
        advice = "write the right answer's letter (A for the first), in the same way in every row"
        raise _unknown(rows[labels.index(None)], advice)
    for name, other in readings.items():
        if best != "columns" and None not in other and other != labels:
            raise UserError(
                f"{file.path}: the labels under `{spec.label}` may be {best} or {name}; write "
                "the right answer's letter (A for the first) or the heading of its column"
            )
    return labels


def _unknown(row: TaskRow, advice: str) -> UserError:
    return UserError(f"{row.place}: unknown label {listed([row.label])}; {advice}")


@functools.lru_cache(maxsize=4096)
def _label_key(label: str) -> str:
    """Normalizes the spelling of a label: `1.0` becomes `1`, and `Not Spam.` becomes `not_spam`."""
    number = _number(label)
    if number is not None:
        return str(int(number) if number.is_integer() else number)
    words = re.sub(r"\b\.$", "", unicodedata.normalize("NFKC", label).casefold())
    return re.sub(r"\b[\s-]+\b", "_", words)


def _number(label: str) -> float | None:
    text = unicodedata.normalize("NFKC", label).lower().replace("−", "-")
    number = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.nan
    return number if math.isfinite(number) else None
