"""Facts in LAMA's layout: `relations.jsonl`, and a folder for each set with a file a relation."""

import hashlib
import re
import shutil
import sys
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from data_prep.errors import UserError
from data_prep.lines import numbered, records
from data_prep.paths import PathLike, expand

RELATIONS = "relations.jsonl"
OWN_SET = "Own"
MAX_LABEL_CHARACTERS = 10_000
_FACT_EXAMPLE = '{"sub_label": "Dante", "obj_label": "Florence"}'
_TYPED_EXAMPLE = '{"[X] was born in [Y].": {"Dante": "Florence"}}'
_RELATION_EXAMPLE = '{"relation": "P19", "template": "[X] was born in [Y] ."}'

# The paper's names for LAMA's folders. Any other folder gives a set its own name.
SET_NAMES = {
    "google_re": "Google-RE",
    "trex": "T-REx",
    "google_re_uhn": "UHN-Google-RE",
    "trex_uhn": "UHN-T-REx",
}
# The release also has these. They hold masked sentences, not facts, and the paper leaves them out.
_SENTENCE_SETS = {("conceptnet", "test.jsonl"), ("squad", "test.jsonl")}
# LAMA keeps these in its code, not in its files.
GOOGLE_RE_TEMPLATES = {
    "place_of_birth": "[X] was born in [Y] .",
    "date_of_birth": "[X] (born [Y]).",
    "place_of_death": "[X] died in [Y] .",
}

Typed = Mapping[str, Mapping[str, str | int]]  # {template: {subject: object}}
Skipped = dict[str, Counter[str]]  # for each set, by reason


class Fact(NamedTuple):
    relation: str
    template: str
    subject: str
    object: str

    def around_answer(self) -> tuple[str, str]:
        """The statement's text before and after its object."""
        before, after = self.template.split("[Y]")
        return before.replace("[X]", self.subject), after.replace("[X]", self.subject)


@dataclass(frozen=True)
class Facts:
    path: str
    sets: dict[str, list[Fact]] = field(default_factory=dict)
    files: dict[str, list[Path]] = field(default_factory=dict)
    skipped: Skipped = field(default_factory=lambda: defaultdict(Counter))

    def distinct(self) -> list[Fact]:
        return list(dict.fromkeys(fact for members in self.sets.values() for fact in members))

    def fingerprint(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self.sets)).hexdigest()

    def add(self, name: str, file: Path) -> None:
        """Reads one relation's file into a set. A fact that the set already has counts once."""
        lines = list(records(file, _Line, _FACT_EXAMPLE))
        if not lines:
            print(f"warning: {file} is empty", file=sys.stderr)
            return
        relation, template = _relation(file)
        members = self.sets.get(name, []) + [
            Fact(relation, template, _label(line.sub_label, place), _label(line.obj_label, place))
            for place, line in lines
        ]
        self.sets[name] = list(dict.fromkeys(members))
        self.files.setdefault(name, []).append(file)
        self.skipped[name] += Counter(duplicate=len(members) - len(self.sets[name]))


class _Relation(msgspec.Struct):
    relation: str | int
    template: str


class _Line(msgspec.Struct):
    sub_label: str | int
    obj_label: str | int


def read_facts(path: PathLike) -> Facts:
    """Reads a folder, or any of its sets or files."""
    facts = Facts(str(path))
    for file in expand(path, [".jsonl"]):
        folder = file.absolute().parent.resolve().name
        if (folder.lower(), file.name.lower()) in _SENTENCE_SETS:
            facts.skipped[folder]["no_template"] += sum(1 for _ in numbered(file))
        elif file.name.lower() != RELATIONS:
            facts.add(SET_NAMES.get(folder.lower(), folder), file)
    if not facts.sets:
        raise UserError(
            f"{path} holds no facts. Give a folder with {RELATIONS} and SET/RELATION.jsonl, "
            f"whose lines are like {_FACT_EXAMPLE}"
        )
    return facts


def typed_facts(typed: Typed) -> Facts:
    """Facts written in Python, as one set whose relations are numbered."""
    try:
        typed = msgspec.convert(typed, dict[str, dict[str, str | int]])
    except msgspec.ValidationError as error:
        raise UserError(f"The facts are not like {_TYPED_EXAMPLE}: {error}.") from error
    members = [
        Fact(str(number), _template(text, "facts"), _label(subject, text), _label(answer, text))
        for number, (text, pairs) in enumerate(typed.items(), 1)
        for subject, answer in pairs.items()
    ]
    if not members:
        raise UserError(f"There are no facts. Give some like {_TYPED_EXAMPLE}.")
    return Facts("the dictionary", {OWN_SET: list(dict.fromkeys(members))})


def write_facts(typed: Typed, folder: Path) -> Path:
    """Saves facts written in Python in LAMA's layout, in place of any saved there before."""
    members, encoder = typed_facts(typed).distinct(), msgspec.json.Encoder()
    templates = {fact.relation: fact.template for fact in members}
    shutil.rmtree(folder / OWN_SET, ignore_errors=True)
    (folder / OWN_SET).mkdir(parents=True)
    listing = [_Relation(*pair) for pair in templates.items()]
    (folder / OWN_SET / RELATIONS).write_bytes(encoder.encode_lines(listing))
    for name in templates:
        lines = [_Line(fact.subject, fact.object) for fact in members if fact.relation == name]
        (folder / OWN_SET / f"{name}.jsonl").write_bytes(encoder.encode_lines(lines))
    return folder / OWN_SET


def holds_facts(path: PathLike) -> bool:
    """Whether `path` is in LAMA's layout, and not a file of sentences."""
    for file in expand(path, [".txt", ".jsonl"]):
        if file.suffix.lower() == ".jsonl":
            first = next((line for _, line in numbered(file) if line.strip()), "")
            if file.name.lower() == RELATIONS or '"sub_label"' in first:
                return True
    return False


def tidy(text: str) -> str:
    """Text pasted from a page has no-break spaces, which a tokenizer takes for other tokens."""
    return text.replace("\xa0", " ").strip()


def _label(value: str | int, place: str) -> str:
    label = tidy(str(value))
    if not 0 < len(label) <= MAX_LABEL_CHARACTERS:
        raise UserError(
            f"{place}: a label is empty or has over {MAX_LABEL_CHARACTERS:,} characters. "
            "Give sub_label and obj_label a name each."
        )
    return label


def _relation(file: Path) -> tuple[str, str]:
    """The name and the template that the nearest `relations.jsonl` gives a file."""
    stem = re.sub(r"_test$", "", file.stem, flags=re.IGNORECASE)
    own = file.absolute().parent.resolve()
    listings = [
        f for each in (own, own.parent) for f in each.glob("*") if f.name.lower() == RELATIONS
    ]
    for listing in listings:
        templates = _templates(listing)
        if found := templates.get(file.stem.lower()) or templates.get(stem.lower()):
            return found
    if template := GOOGLE_RE_TEMPLATES.get(stem.lower()):
        return stem.lower(), template
    example = _RELATION_EXAMPLE.replace("P19", stem)
    listing = listings[0] if listings else own.parent / RELATIONS
    raise UserError(f"{file} has no template. Add to {listing} a line like {example}")


def _templates(listing: Path) -> dict[str, tuple[str, str]]:
    """Each relation's name and template, by its name in lower case."""
    templates: dict[str, tuple[str, str]] = {}
    for place, line in records(listing, _Relation, _RELATION_EXAMPLE):
        name = str(line.relation).strip()
        template = _template(line.template, place)
        if templates.setdefault(name.lower(), (name, template))[1] != template:
            raise UserError(f"{place}: {name} already has another template. Keep one of them.")
    return templates


def _template(text: str, place: str) -> str:
    template = tidy(text).replace("[x]", "[X]").replace("[y]", "[Y]")
    if "[X]" not in template or template.count("[Y]") != 1:
        raise UserError(
            f"{place}: the template {template[:80]!r} needs [X] for the subject and exactly "
            "one [Y] for the answer."
        )
    return template
