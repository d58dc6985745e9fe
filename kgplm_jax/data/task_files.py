"""A task's files, as released or as a user saved them, as examples."""

import collections
import difflib
import functools
import hashlib
import math
import re
import string
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import ftfy
import msgspec
from msgspec.structs import replace

from data_prep import lines, paths, tables
from data_prep.errors import UserError
from kgplm_jax.data.task_table import CORRELATIONS, Spec, plain

MAX_CLASSES = 1000

_TRAIN = re.compile(r"train(ing)?(?![a-z])")
_DEV = re.compile(r"(dev|val(id(ation)?)?)(?![a-z]|_ids\.)")  # MRPC has a dev_ids.tsv.
_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[-+]?[0-9]+)?")
_EXAMPLE = '{"text": "A fine film.", "label": "good"}'

# Headings that need no key, in the form that `plain` gives.
_IDS = ("index", "idx", "id", "inputstoryid", "pairid")
_TEXTS = ("text", "sentence", "review", "document", "message")
_PAIRS = (
    *((f"{text}1", f"{text}2") for text in ("sentence", "text", "question")),
    *((f"{text}a", f"{text}b") for text in ("sentence", "text")),
    ("premise", "hypothesis"),
)
_CONTEXTS = ("context", "passage", "article", "story", "text")
_CHOICE = re.compile(r"(choice|option|ending|answer)([a-z]|[0-9]+)|[a-h]|choices|options|endings")
_LABELS = ("label", "labels", "goldlabel")
_OTHER_LABELS = {
    "classification": ("class", "category", "sentiment", "target"),
    "entailment": ("class",),
    "similarity": ("score", "similarity"),
    "multiple_choice": ("answer", "correct", "correctanswer"),
}


class Example(NamedTuple):
    id: str
    texts: tuple[str, ...]  # Of a multiple choice: the context, and the question or "".
    choices: tuple[str, ...]
    label: int | float | None  # The index of a class or a choice, or a score.


class Examples(NamedTuple):
    name: str
    items: list[Example]
    skipped: dict[str, int]  # By reason.


class _Sheet(NamedTuple):
    """A table or JSON Lines. Each record comes after its place, and has `plain` keys."""

    place: str
    headings: list[str]
    records: Iterable[tuple[str, dict[str, Any]]]


class _Row(NamedTuple):
    place: str
    id: str
    texts: tuple[str, ...]
    choices: tuple[str, ...]
    label: str


class _File(NamedTuple):
    path: Path
    spec: Spec  # With the columns that were found.
    rows: list[_Row]
    skipped: collections.Counter[str]


def read_training(path: str, spec: Spec) -> tuple[Spec, Examples]:
    """All files as one set, and the task completed by what they show."""
    files = [_read(file, spec, needs_labels=True) for file in _paths(path, spec, _TRAIN)]
    spec = files[0].spec
    if spec.lacks_classes:
        spec = _learn_labels(path, spec, [row.label for file in files for row in file.rows])
    return spec, _merge("train", files, spec)


def read_sets(path: str, spec: Spec) -> list[Examples]:
    """A set for each file, or for each folder of RACE's passages."""
    if spec.lacks_classes:
        raise UserError(
            f"data.task is {spec.name}, whose classes only fine-tuning can teach: name a "
            "fine-tuned model, or set data.task to sst2 for sentiment or cola for acceptability."
        )
    groups: dict[Path, list[_File]] = {}
    for file in _paths(path, spec, _DEV):
        is_passage = spec.name == "race" and lines.kind(file) == ".txt"
        place = file.absolute().parent if is_passage else file.absolute()
        groups.setdefault(place, []).append(_read(file, spec, needs_labels=False))
    names = _set_names(list(groups))
    return [_merge(name, files, spec) for name, files in zip(names, groups.values(), strict=True)]


def fingerprint(*sets: Examples) -> str:
    digest = hashlib.sha256()
    for examples in sets:
        digest.update(msgspec.json.encode(len(examples.items)))
        for example in examples.items:
            digest.update(msgspec.json.encode(example))
    return digest.hexdigest()


def _paths(path: str, spec: Spec, split: re.Pattern[str]) -> list[Path]:
    kinds = (*tables.ENDINGS, *lines.JSON_LINES, *((".txt",) if spec.name == "race" else ()))
    endings = [kind + packing for kind in kinds for packing in ("", *lines.COMPRESSIONS)]
    folder = Path(path).expanduser()
    inside = folder.iterdir() if path and folder.is_dir() else ()
    named = [each for each in inside if split.match(each.name.lower())]
    chosen = [each for each in named if each.is_dir() or lines.kind(each) in kinds]
    chosen = chosen or [each for each in named if lines.kind(each) == ".txt"]
    return paths.expand(chosen or path, endings)


def _set_names(places: list[Path]) -> list[str]:
    stems = [re.sub(r"(?i)(\.[a-z]{3,6})?(\.gz|\.bz2|\.xz)?$", "", each.name) for each in places]
    names: dict[str, str] = {}  # By their lower case, which is all that some disks tell apart.
    for place, stem in zip(places, stems, strict=True):
        whole = f"{place.parent.name}_{stem}" if stems.count(stem) > 1 else stem
        name = safe = re.sub(r"[^\w.-]+", "_", whole)[-60:].strip("._-") or "set"
        number = 1
        while name.lower() in names:
            number += 1
            name = f"{safe}_{number}"
        names[name.lower()] = name
    return list(names.values())


def _merge(name: str, files: list[_File], spec: Spec) -> Examples:
    items = []
    for file in files:
        labels = _labels(file, spec)
        items += [
            Example(row.id, row.texts, row.choices, label)
            for row, label in zip(file.rows, labels, strict=True)
        ]
    skipped = sum((file.skipped for file in files), collections.Counter[str]())
    if not items:
        reasons = ", ".join(f"{reason}: {count}" for reason, count in skipped.items())
        raise UserError(f"{files[0].path} holds no example ({reasons}); check its columns")
    if len({item.label is None for item in items}) > 1:
        bare = next(file for file in files if file.rows and not file.rows[0].label)
        raise UserError(f"{bare.path} has no labels, unlike the files beside it; move it away")
    return Examples(name, items, dict(skipped))


# From a file to rows of text.


def _read(path: Path, spec: Spec, needs_labels: bool) -> _File:
    sheet = _sheet(path, spec)
    spec = _find_columns(sheet, spec, needs_labels)
    keys = set(map(plain, sheet.headings))
    label = spec.label if plain(spec.label) in keys and spec.label else ""
    needed = [name for name in (*spec.columns, *spec.choices[:2], label) if name]
    id_key = next((key for key in _IDS if key in keys), "id")
    rows = []
    skipped = collections.Counter[str]()
    for number, (place, record) in enumerate(sheet.records, 1):
        missing = [name for name in needed if plain(name) not in record]
        if missing and not spec.broken_rows:
            raise UserError(f"{place}: `{missing[0]}` is missing; add it, or delete the row")
        if missing:
            skipped["row cut short"] += 1
            continue
        row_id = _cell(place, record, id_key) or str(number)
        written = _cell(place, record, label) if label else ""
        texts, choices = _texts(place, record, spec), _choices(place, record, spec)
        rows.append(_Row(place, row_id, texts, choices, written))
    if not rows and not skipped:
        raise UserError(f"{path} holds no example; write one a line below the header")
    has_labels = any(row.label for row in rows)
    if needs_labels and rows and not has_labels:
        raise UserError(f"{path}: the column `{label}` is empty; training needs labels")
    flaws = [_flaw(row, spec, has_labels) for row in rows]
    skipped.update(filter(None, flaws))
    kept = [row for row, flaw in zip(rows, flaws, strict=True) if not flaw]
    return _File(path, spec, kept, skipped)


def _sheet(path: Path, spec: Spec) -> _Sheet:
    text = [line for _, line in lines.numbered(path)]
    first = next((line for line in text if line.strip()), "")
    if not first:
        raise UserError(f"{path} is empty; check the path")
    if lines.kind(path) in lines.JSON_LINES or re.match(r'\s*\{\s*"', first):
        return _json_sheet(path, spec)
    header = _header(path, text, spec)
    keys = list(map(plain, header.headings))
    records = (
        (f"{path}, line {number}", dict(zip(keys, cells, strict=False)))
        for number, cells in tables.rows(path, text, header)
    )
    return _Sheet(f"{path}, line {header.line or 1}", header.headings, records)


def _header(path: Path, text: list[str], spec: Spec) -> tables.Header:
    pairs = [name for pair in _PAIRS for name in pair]
    obvious = (*_TEXTS, *pairs, *_CONTEXTS, "question", *_IDS, *_LABELS)
    wanted = set(map(plain, (*spec.columns, *spec.choices, spec.label, *obvious))) - {""}
    header = tables.find_header(path, text, lambda h: len(wanted & set(map(plain, h.headings))))
    if header:
        return header
    candidates = [each for each in tables.headers(path, text) if any(each.headings)]
    for each in candidates:
        if len(each.headings) == len(spec.headings) and each.headings[1] in spec.classes:
            return tables.Header(0, each.delimiter, list(spec.headings))
    # No column is known. The likeliest header serves to tell the user what the file holds.
    likeliest = max(
        candidates, key=lambda each: min(2, sum(map(bool, each.headings))), default=None
    )
    return likeliest or tables.Header(1, ",", [])


def _json_sheet(path: Path, spec: Spec) -> _Sheet:
    headings: dict[str, str] = {}
    records = []
    for place, fields in lines.records(path, dict, _EXAMPLE):
        is_passage = spec.name == "race" and "questions" in fields
        for record in _race_questions(path, place, fields) if is_passage else [fields]:
            headings |= {plain(key): key for key in record}
            records.append((place, {plain(key): value for key, value in record.items()}))
    if not records:
        raise UserError(f"{path} holds no question; add one, or move the file away")
    return _Sheet(records[0][0], list(headings.values()), records)


class _Passage(msgspec.Struct):
    article: str
    questions: list[str]
    options: list[list[str]]
    answers: list[str] = []
    id: str = ""


def _race_questions(path: Path, place: str, fields: dict[str, Any]) -> Iterator[dict[str, Any]]:
    try:
        passage = msgspec.convert(fields, _Passage)
    except msgspec.ValidationError as error:
        raise UserError(f"{place}: {error}; write the passage as RACE does") from error
    count = len(passage.questions)
    if len(passage.options) != count or len(passage.answers) not in (0, count):
        raise UserError(f"{place}: give `options` and `answers` an entry for each question")
    for index, question in enumerate(passage.questions):
        yield {
            "id": f"{passage.id or path.name}:{index + 1}",
            "article": passage.article,
            "question": question,
            "options": passage.options[index],
            "answer": passage.answers[index] if passage.answers else "",
        }


def _find_columns(sheet: _Sheet, spec: Spec, needs_labels: bool) -> Spec:
    """The task with each column that it leaves open. Only that of the label may be absent."""
    found = {plain(heading): heading for heading in sheet.headings if heading}
    named = set(map(plain, (*spec.columns, *spec.choices, spec.label)))
    free = {key: heading for key, heading in found.items() if key not in named}

    def refuse(cause: str, key: str) -> UserError:
        listed = _listed(list(found.values()))
        cure = f"name the right one with {key}, or add a header if there is none"
        return UserError(f"{sheet.place}: {cause} among the columns {listed}; {cure}")

    columns = spec.columns or _obvious_columns(spec, free)
    choices = spec.choices
    if spec.kind == "multiple_choice" and not choices:
        choices = tuple(heading for key, heading in free.items() if _CHOICE.fullmatch(key))
    labels = [free[key] for key in _LABELS if key in free]
    others = [free[key] for key in _OTHER_LABELS[spec.kind] if key in free]
    label = spec.label or (labels or others or [""])[0]
    if not columns:
        raise refuse("it is not clear where the texts are", "data.columns")
    if spec.kind == "multiple_choice" and not choices:
        raise refuse("it is not clear where the answers are", "data.choices")
    if not spec.label and (len(labels or others) > 1 or (needs_labels and not label)):
        raise refuse("it is not clear where the labels are", "data.label")
    for key, names in (("data.columns", columns), ("data.choices", choices)):
        for name in names:
            if plain(name) not in found:
                raise refuse(f"there is no `{name}`", key)
    if label and plain(label) not in found:
        seems_labelled = labels or difflib.get_close_matches(plain(label), free, cutoff=0.8)
        if needs_labels or seems_labelled:
            raise refuse(f"there is no `{label}`", "data.label")
    for name in filter(None, (*columns, *choices, label)):
        if list(map(plain, sheet.headings)).count(plain(name)) > 1:
            raise UserError(
                f"{sheet.place}: several columns are headed `{name}`; rename all but one"
            )
    return replace(spec, columns=columns, choices=choices, label=label)


def _obvious_columns(spec: Spec, free: dict[str, str]) -> tuple[str, ...]:
    forms: list[tuple[str, ...]] = list(_PAIRS)
    if spec.kind == "classification":
        forms = [(key,) for key in _TEXTS]
    elif spec.kind == "multiple_choice":
        question = ("question",) if "question" in free else ()
        forms = [(key, *question) for key in _CONTEXTS if key in free]
        known = ("question", *_IDS, *_LABELS, *_OTHER_LABELS[spec.kind])
        # Any other column might be the context.
        if all(key in known or _CHOICE.fullmatch(key) for key in free):
            forms = [("question",)]
    present = [form for form in forms if all(key in free for key in form)]
    return tuple(free[key] for key in present[0]) if len(present) == 1 else ()


def _cell(place: str, record: dict[str, Any], name: str) -> str:
    return _written(place, name, record.get(plain(name)))


def _written(place: str, name: str, value: Any) -> str:
    if isinstance(value, list | dict):
        raise UserError(f"{place}: `{name}` holds several values; write one text or number")
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value).strip()


def _texts(place: str, record: dict[str, Any], spec: Spec) -> tuple[str, ...]:
    texts = tuple(clean(_cell(place, record, name)) for name in spec.columns)
    if spec.kind != "multiple_choice":
        return texts
    if spec.joined or len(texts) == 1 or not texts[0]:
        return " ".join(filter(None, texts)), ""
    return texts


def _choices(place: str, record: dict[str, Any], spec: Spec) -> tuple[str, ...]:
    choices = []
    for name in spec.choices:
        value = record.get(plain(name))
        if len(spec.choices) == 1 and not isinstance(value, list):
            raise UserError(
                f"{place}: `{name}` is not a list of answers in JSON Lines; "
                "name a column for each answer with data.choices"
            )
        values = value if isinstance(value, list) else [value]
        choices += [clean(_written(place, name, each)) for each in values]
    while choices and not choices[-1]:
        choices.pop()
    return tuple(choices)


@functools.lru_cache(maxsize=64)  # A passage comes again with each of its questions.
def clean(text: str) -> str:
    # ftfy would take minutes over MNLI, and leaves such a text as it is.
    if text.isascii() and text.isprintable() and "&" not in text:
        return text
    return ftfy.fix_text(text).replace("\xa0", " ").strip()


def _flaw(row: _Row, spec: Spec, has_labels: bool) -> str:
    """Why a row is no example, or "" if it is one."""
    has_choices = spec.kind == "multiple_choice"
    if not all(row.texts[:1] if has_choices else row.texts):
        return "empty text"
    if has_choices and (len(row.choices) < 2 or not all(row.choices)):
        return "empty choice"
    if has_labels and not row.label:
        return "no label"
    if spec.kind == "entailment" and row.label == "-":  # As in MNLI and SNLI.
        return "no agreed label"
    return ""


# From labels as written to numbers.


def _learn_labels(path: str, spec: Spec, labels: list[str]) -> Spec:
    spellings: dict[str, str] = {}
    for label, _ in collections.Counter(labels).most_common():
        key = _label_key(label)
        spellings.setdefault(key, label if _number(label) is None else key)
    numbers = {key: number for key in spellings if (number := _number(key)) is not None}
    if spec.kind == "similarity" and not all(each.is_integer() for each in numbers.values()):
        return replace(spec, graded=True, metrics=CORRELATIONS)
    order = sorted(spellings, key=lambda key: (numbers.get(key, math.inf), key))
    classes = tuple(spellings[key] for key in order)
    if labels and not 2 <= len(classes) <= MAX_CLASSES:
        raise UserError(
            f"{path}: the labels under `{spec.label}` are {_listed(classes)}, and a task has "
            f"2 to {MAX_CLASSES:,} classes; check data.label, or the labels"
        )
    return replace(spec, classes=classes)


def _labels(file: _File, spec: Spec) -> list[Any]:
    if not (file.rows and file.rows[0].label):
        return [None] * len(file.rows)
    if spec.kind == "multiple_choice":
        return _right_choices(file)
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
        cure = "write a number" if spec.graded else f"use one of {_listed(spec.classes)}"
        raise _unknown(file.rows[labels.index(None)], cure)
    return labels


def _right_choices(file: _File) -> list[Any]:
    """A file writes all its labels in one way. Those ways that fit every row must agree."""

    def among(
        names: Iterable[object], key: Callable[[str], str] = _label_key
    ) -> Callable[[_Row], int | None]:
        indices = {key(str(name)): index for index, name in enumerate(names)}

        def index_of(row: _Row) -> int | None:
            index = indices.get(key(row.label))
            return index if index is not None and index < len(row.choices) else None

        return index_of

    def by_text(row: _Row) -> int | None:
        label = clean(row.label)
        return row.choices.index(label) if label in row.choices else among(row.choices)(row)

    spec, rows = file.spec, file.rows
    most = max(len(row.choices) for row in rows)
    firsts = (0, 1) if spec.first_choice is None else (spec.first_choice,)
    ways = {"columns": among(spec.choices, plain), "letters": among(string.ascii_lowercase)}
    ways |= {f"numbers from {first}": among(range(first, first + most)) for first in firsts}
    ways["the answers' texts"] = by_text
    readings = {name: list(map(way, rows)) for name, way in ways.items()}
    best = min(readings, key=lambda name: readings[name].count(None))
    labels = readings[best]
    if None in labels:
        cure = "write the right answer's letter (A for the first), in the same way in every row"
        raise _unknown(rows[labels.index(None)], cure)
    for name, other in readings.items():
        if best != "columns" and None not in other and other != labels:
            raise UserError(
                f"{file.path}: the labels under `{spec.label}` may be {best} or {name}; write "
                "the right answer's letter (A for the first) or the heading of its column"
            )
    return labels


def _unknown(row: _Row, cure: str) -> UserError:
    return UserError(f"{row.place}: unknown label {_listed([row.label])}; {cure}")


@functools.lru_cache(maxsize=4096)
def _label_key(label: str) -> str:
    """What the spellings of one label share: `1.0` is `1`, and `Not Spam.` is `not_spam`."""
    number = _number(label)
    if number is not None:
        return str(int(number) if number.is_integer() else number)
    words = re.sub(r"\b\.$", "", unicodedata.normalize("NFKC", label).casefold())
    return re.sub(r"\b[\s-]+\b", "_", words)


def _number(label: str) -> float | None:
    text = unicodedata.normalize("NFKC", label).lower().replace("−", "-")
    number = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.nan
    return number if math.isfinite(number) else None


def _listed(names: list[str] | tuple[str, ...], most: int = 20) -> str:
    shown = [f"`{name[:40]}…`" if len(name) > 40 else f"`{name}`" for name in names[:most]]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return " ".join(", ".join(shown).split()) + rest
