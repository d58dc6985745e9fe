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
from data_prep.tables import key as plain
from kgplm_jax.classification.rows import TaskFile, TaskRow, clean
from kgplm_jax.classification.tasks import CORRELATIONS, TaskSpec

MAX_CLASSES = 1000

PLACEHOLDER = "no agreed label"  # why a row is skipped
PERHAPS_MISSING = re.compile(r"n/?a|none|\?|-", re.IGNORECASE)  # beside words, these may be classes

# What databases, pandas and spreadsheets write for a missing value.
_MISSING = re.compile(r"nan|null|<na>|#n/a|#[a-z/0]+[!?]", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[-+]?[0-9]+)?")
_WHOLE = re.compile(r"([-+]?(?:0|[1-9][0-9]*))(?:[.,]0*)?")
_BETWEEN_LABELS = re.compile(r"""["']?\s*[,;|\n\[\]]\s*["']?""")
_FEW_CLASSES = 5
_THOUSAND = re.compile(r"[1-9][0-9]*,000")


def learn_classes(path: str, spec: TaskSpec, labels: list[str]) -> TaskSpec:
    counts = collections.Counter(label for label in labels if not _MISSING.fullmatch(label))
    if all(_number(label) is not None or PERHAPS_MISSING.fullmatch(label) for label in counts):
        counts = (
            collections.Counter({x: n for x, n in counts.items() if _number(x) is not None})
            or counts
        )
    numbers = {label: number for label in counts if (number := _number(label)) is not None}
    values = set(numbers.values())
    if spec.kind == "similarity" and (len(values) > 2 or not all(map(float.is_integer, values))):
        return replace(spec, graded=True, metrics=CORRELATIONS)
    _refuse_several_labels(path, spec, counts)
    # Beside other numbers, such as 345.1 or 007, the numbers are codes and keep their spelling.
    are_codes = any(not _whole(label) or _THOUSAND.fullmatch(label) for label in numbers)
    spellings: dict[str, str] = {}
    for label, _ in counts.most_common():
        name = label if are_codes else _whole(label) or label
        spellings.setdefault(_label_key(name), name)
    if spec.kind == "entailment":
        spellings.pop("-", None)
        if not _has_minus_one_class(set(spellings)):
            spellings.pop("-1", None)
    if set(spellings) == {"-1", "0", "1"} and _minus_one_is_rare(counts.elements()):
        del spellings["-1"]
    classes = tuple(sorted(spellings.values(), key=_class_order))
    if labels and not 2 <= len(classes) <= MAX_CLASSES:
        raise UserError(
            f"{path}: the labels under `{spec.label}` are {listed(classes or list(counts))}, and "
            f"a task has 2 to {MAX_CLASSES:,} classes; check data.label, or the labels"
        )
    return replace(spec, classes=classes)


def _refuse_several_labels(path: str, spec: TaskSpec, labels: Iterable[str]) -> None:
    """A cell has several if a part occurs alone or in another place, unlike in `Paris, Texas`."""
    cells = (each for each in labels if not _THOUSAND.fullmatch(each))
    parts = {x: [*map(_label_key, filter(None, _BETWEEN_LABELS.split(x)))] for x in cells}
    alone = {own[0] for own in parts.values() if len(own) == 1}
    placed = {pair for own in parts.values() for pair in enumerate(own)}
    places = collections.Counter(part for _, part in placed)
    for label, own in parts.items():
        if len(own) > 1 and set(own) <= {"0", "1"} and not alone:  # a 1 for each label
            has_several = own.count("1") > 1
        else:
            is_list = label.startswith("[") and label.endswith("]")
            is_free = any(each in alone or places[each] > 1 for each in own)
            has_several = len(set(own)) > 1 and (is_list or is_free)
        if has_several:
            raise UserError(
                f"{path}: {listed([label])} under `{spec.label}` holds several labels, and "
                "multi-label tasks are not supported. Train a classifier for each label, on a "
                "column of yes and no. To make the combination one class, join it with +"
            )


def look_like_scores(spec: TaskSpec) -> bool:
    """Says whether the classes are many numbers, which may also be codes."""
    numbers = list(map(_number, spec.classes))
    if not numbers or None in numbers:
        return False
    # Classes are often numbered from 0 or 1, without a gap.
    are_numbered = all(map(_whole, spec.classes)) and _number(spec.classes[-1]) in (
        len(numbers) - 1,
        len(numbers),
    )
    return len(numbers) > _FEW_CLASSES and not are_numbered


def without_placeholders(file: TaskFile, spec: TaskSpec) -> TaskFile:
    """Handles `-` and `-1`, which many data sets write where they have no label.

    A file with nothing else has no labels. Such rows are skipped among an entailment's labels and
    where they are rare among 0 and 1. `NaN` and its like are skipped everywhere.
    """
    keys = [_whole(row.label) or row.label for row in file.rows]
    placeholders = {"-", "-1"} - set(map(_label_key, spec.classes))
    # If -1 and 1 name the two classes, skipping -1 would score only one of them.
    if len(spec.classes) == 2 and set(keys) == {"-1", "1"}:
        return file
    is_bare = [
        key in placeholders and row.label not in row.choices
        for key, row in zip(keys, file.rows, strict=True)
    ]
    is_numeric = spec.graded or (spec.classes and all(_number(x) is not None for x in spec.classes))
    is_binary = spec.classes == ("0", "1") and _minus_one_is_rare(keys)
    skips_dashes = all(is_bare) or spec.kind == "entailment" or is_binary
    is_bare = [
        (bare and skips_dashes)
        or (
            bool(_MISSING.fullmatch(key) or (is_numeric and PERHAPS_MISSING.fullmatch(key)))
            and key not in (*spec.classes, *row.choices)
        )
        for bare, key, row in zip(is_bare, keys, file.rows, strict=True)
    ]
    if all(is_bare):
        return file._replace(rows=[row._replace(label="") for row in file.rows])
    kept = [row for row, bare in zip(file.rows, is_bare, strict=True) if not bare]
    skipped = file.skipped + collections.Counter({PLACEHOLDER: sum(is_bare)})
    return file._replace(rows=kept, skipped=skipped)


def labels_of(file: TaskFile, spec: TaskSpec) -> list[Any]:
    if not (file.rows and file.rows[0].label):
        return [None] * len(file.rows)
    if spec.kind == "multiple_choice":
        return _correct_choices(file)
    are_codes = any(_number(name) is not None and _whole(name) != name for name in spec.classes)
    key = _label_key if are_codes else _value_key
    indices = {
        key(name): index
        for names in (spec.class_words, spec.classes)
        for index, name in enumerate(names)
    }
    labels = [
        _number(row.label) if spec.graded else indices.get(key(row.label)) for row in file.rows
    ]
    if None in labels:
        advice = "write a number" if spec.graded else f"use one of {listed(spec.classes)}"
        raise _unknown(file.rows[labels.index(None)], advice)
    return labels


def _minus_one_is_rare(labels: Iterable[str]) -> bool:
    """Tells "no label" among 0 and 1 from a scale, where -1 is about as common as the others."""
    sizes = collections.Counter(map(_whole, labels))
    return 2 * sizes["-1"] <= min(sizes["0"], sizes["1"])


def _has_minus_one_class(keys: set[str]) -> bool:
    """Tells a scale, such as -1 and 1 or -2 to 2, from classes with -1 for "no label"."""
    others = keys - {"-1"}
    return bool(others) and (others <= {"0", "1"} or "-2" in others)


def _class_order(name: str) -> tuple[float, str]:
    number = _number(name)
    return math.inf if number is None else number, _label_key(name)


def _correct_choices(file: TaskFile) -> list[Any]:
    """Returns each row's correct choice. All label notations that fit every row must agree."""

    def among(
        names: Iterable[object], key: Callable[[str], str] = _value_key
    ) -> Callable[[TaskRow], int | None]:
        indices = {key(str(name)): index for index, name in enumerate(names)}

        def index_of(row: TaskRow) -> int | None:
            index = indices.get(key(row.label))
            return index if index is not None and index < len(row.choices) else None

        return index_of

    def by_text(row: TaskRow) -> int | None:
        label = clean(row.label, spec.as_written)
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
    if _whole(row.label) == "-1" or row.label == "-":
        advice += ", or leave the cell empty if the row has no label"
    return UserError(f"{row.place}: unknown label {listed([row.label])}; {advice}")


@functools.lru_cache(maxsize=4096)
def _label_key(label: str) -> str:
    """Normalizes the spelling of a label: `1.0` becomes `1`, and `Not Spam.` becomes `not_spam`.

    Any other number keeps its digits, since `345.1` and `345.10` may be different codes.
    """
    if _number(label) is not None:
        digits = _normalized(label).replace(",", ".")
        return digits if ".00" in digits else _whole(label) or digits
    return re.sub(r"\b[\s-]+\b", "_", re.sub(r"\b\.$", "", _normalized(label)))


def _value_key(label: str) -> str:
    """Like `_label_key`, but all spellings of one number are the same."""
    number = _number(label)
    if number is None:
        return _label_key(label)
    return _whole(label) or str(int(number) if number.is_integer() else number)


@functools.lru_cache(maxsize=4096)
def _whole(label: str) -> str:
    """Returns a whole number in its shortest form, or "" for any other label."""
    match = _WHOLE.fullmatch(_normalized(label))
    return match[1].removeprefix("+").replace("-0", "0") if match else ""


@functools.lru_cache(maxsize=4096)
def _number(label: str) -> float | None:
    text = _normalized(label)
    number = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.nan
    return number if math.isfinite(number) else None


def _normalized(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().replace("−", "-")
