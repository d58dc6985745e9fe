"""Finds the columns of a file that hold a task's texts, choices and labels."""

import difflib
import re

from msgspec.structs import replace

from data_prep import tables
from data_prep.common.errors import UserError, listed
from data_prep.tables import key as plain
from kgplm_jax.classification.tasks import TaskSpec

# Column names that are recognized without a setting, normalized as by `plain`.
IDS = ("index", "idx", "id", "inputstoryid", "pairid")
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
    "regression": ("score", "rating", "target"),
    "entailment": ("class",),
    "similarity": ("score", "similarity"),
    "multiple_choice": ("answer", "correct", "correctanswer"),
}


def find_header(table: tables.Table, spec: TaskSpec) -> tables.Header:
    pairs = [name for pair in _PAIRS for name in pair]
    obvious = (*_TEXTS, *pairs, *_CONTEXTS, "question", *IDS, *_LABELS)
    wanted = set(map(plain, (*spec.columns, *spec.choices, spec.label, *obvious))) - {""}
    header = table.header(lambda h: len(wanted & set(map(plain, h.headings))))
    candidates = [each for each in table.candidates() if any(each.headings)]
    # Below a first row of examples, a line that looks like a header is another example.
    rows = [e for e in candidates if _is_example(e, spec) and (not header or e.line <= header.line)]
    if rows:
        first = min(rows, key=lambda each: (each.line, each.delimiter != "\t"))
        return first._replace(line=0, headings=list(spec.headings))
    if header:
        return header
    # No known column was found. Return the likeliest header, so that the error can list it.
    likeliest = max(candidates, key=lambda h: min(2, sum(map(bool, h.headings))), default=None)
    return likeliest or tables.Header(1, ",", [])


def _is_example(line: tables.Header, spec: TaskSpec) -> bool:
    """Recognizes a row of a task whose files have no header, by its width and its label."""
    cells, width = line.headings, len(spec.headings)
    if not width or len(cells) < width or any(cells[width:]):
        return False
    label = cells[spec.headings.index("label")].lower()
    return label in spec.class_words or bool(re.fullmatch(r"-?[01]([.,]0*)?", label))


def find_columns(place: str, headings: list[str], spec: TaskSpec, needs_labels: bool) -> TaskSpec:
    """Returns `spec` with its unset columns found in `headings`. Only the label may be missing."""
    found = {plain(heading): heading for heading in headings if heading}
    named = set(map(plain, (*spec.columns, *spec.choices, spec.label)))
    unused = {key: heading for key, heading in found.items() if key not in named}

    def refuse(cause: str, key: str) -> UserError:
        available = listed(list(found.values()))
        advice = f"name the right one with {key}, or add a header if there is none"
        return UserError(f"{place}: {cause} among the columns {available}; {advice}")

    columns = spec.columns or _obvious_columns(spec, unused)
    choices = spec.choices
    if spec.kind == "multiple_choice" and not choices:
        choices = tuple(heading for key, heading in unused.items() if _CHOICE.fullmatch(key))
    labels = [unused[key] for key in _LABELS if key in unused]
    usual = _OTHER_LABELS.get(spec.name) or _OTHER_LABELS[spec.kind]
    others = [unused[key] for key in usual if key in unused]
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
        seems_labelled = labels or difflib.get_close_matches(plain(label), unused, cutoff=0.8)
        if needs_labels or seems_labelled:
            raise refuse(f"there is no `{label}`", "data.label")
    for name in filter(None, (*columns, *choices, label)):
        if list(map(plain, headings)).count(plain(name)) > 1:
            raise UserError(f"{place}: several columns are headed `{name}`; rename all but one")
    return replace(spec, columns=columns, choices=choices, label=label)


def _obvious_columns(spec: TaskSpec, unused: dict[str, str]) -> tuple[str, ...]:
    forms: list[tuple[str, ...]] = list(_PAIRS)
    if spec.kind == "classification":
        forms = [(key,) for key in _TEXTS]
    elif spec.kind == "multiple_choice":
        question = ("question",) if "question" in unused else ()
        forms = [(key, *question) for key in _CONTEXTS if key in unused]
        known = ("question", *IDS, *_LABELS, *_OTHER_LABELS[spec.kind])
        # Any other column might be the context.
        if all(key in known or _CHOICE.fullmatch(key) for key in unused):
            forms = [("question",)]
    present = [form for form in forms if all(key in unused for key in form)]
    return tuple(unused[key] for key in present[0]) if len(present) == 1 else ()
