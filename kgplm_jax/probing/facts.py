"""Reads facts in LAMA's layout: `relations.jsonl`, a folder per set, and a file per relation."""

import hashlib
import os
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from data_prep.common.errors import UserError
from data_prep.common.lines import numbered, records
from data_prep.common.paths import PathLike, expand

RELATIONS = "relations.jsonl"
OWN_SET = "Own"
MAX_LABEL_CHARACTERS = 10_000
_FACT_EXAMPLE = '{"sub_label": "Dante", "obj_label": "Florence"}'
_TYPED_EXAMPLE = '{"[X] was born in [Y].": {"Dante": "Florence"}}'
_RELATION_EXAMPLE = '{"relation": "P19", "template": "[X] was born in [Y] ."}'

# The paper's names for LAMA's folders. Any other set is named after its folder.
SET_NAMES = {
    "google_re": "Google-RE",
    "trex": "T-REx",
    "google_re_uhn": "UHN-Google-RE",
    "trex_uhn": "UHN-T-REx",
}
# These LAMA files hold masked sentences instead of facts, and the paper leaves them out.
_SENTENCE_SETS = {("conceptnet", "test.jsonl"), ("squad", "test.jsonl")}
# LAMA defines these templates in its code, not in its data files.
GOOGLE_RE_TEMPLATES = {
    "place_of_birth": "[X] was born in [Y] .",
    "date_of_birth": "[X] (born [Y]).",
    "place_of_death": "[X] died in [Y] .",
}

Typed = Mapping[str, Mapping[str, str | int]]  # {template: {subject: object}}
Skipped = dict[str, Counter[str]]  # {set: {reason: number of skipped facts}}


class Fact(NamedTuple):
    relation: str
    template: str
    subject: str
    object: str

    def around_answer(self) -> tuple[str, str]:
        """Returns the statement's text before the object and after it."""
        before, after = self.template.split("[Y]")
        return before.replace("[X]", self.subject), after.replace("[X]", self.subject)

    def spaced_object(self) -> str:
        """Returns the object with the space that precedes it in the statement, if there is one."""
        return " " + self.object if " [Y]" in self.template else self.object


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
        lines = list(records(file, _FactRecord, _FACT_EXAMPLE))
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


class _RelationRecord(msgspec.Struct):
    relation: str | int
    template: str


class _FactRecord(msgspec.Struct):
    sub_label: str | int
    obj_label: str | int


def by_relation(facts: Iterable[Fact]) -> dict[str, list[Fact]]:
    groups = defaultdict(list)
    for fact in facts:
        groups[fact.relation].append(fact)
    return groups


def read_facts(path: PathLike) -> Facts:
    """Reads the facts in a LAMA folder, in one of its sets, or in single files."""
    facts = Facts(str(path))
    files = [file for file in expand(path, [".jsonl"]) if file.name.lower() != RELATIONS]
    folders = [file.absolute().parent.resolve() for file in files]
    names = _set_names(set(folders))
    for file, folder in zip(files, folders, strict=True):
        if (folder.name.lower(), file.name.lower()) in _SENTENCE_SETS:
            facts.skipped[folder.name]["no_template"] += sum(1 for _ in numbered(file))
        else:
            facts.add(names[folder], file)
    if not facts.sets:
        raise UserError(
            f"{path} holds no facts. Give a folder with {RELATIONS} and SET/RELATION.jsonl, "
            f"whose lines are like {_FACT_EXAMPLE}"
        )
    return facts


def _set_names(folders: set[Path]) -> dict[Path, str]:
    """Names each folder's set. Equal names get their parent folders as prefix: `taught/T-REx`."""
    names = {folder: SET_NAMES.get(folder.name.lower(), folder.name) for folder in folders}
    for folder, name in (plain := dict(names)).items():
        if len(namesakes := [other for other in folders if plain[other] == name]) > 1:
            above = folder.relative_to(os.path.commonpath(namesakes)).parent
            names[folder] = (above / (name if above.name else folder.name)).as_posix()
    return names


def typed_facts(typed: Typed) -> Facts:
    """Converts `{template: {subject: object}}` to one set, with relations numbered from 1."""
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
    """Saves `{template: {subject: object}}` in LAMA's layout, and returns the set's folder."""
    members, encoder = typed_facts(typed).distinct(), msgspec.json.Encoder()
    templates = {fact.relation: fact.template for fact in members}
    (folder / OWN_SET).mkdir(parents=True)
    listing = [_RelationRecord(*pair) for pair in templates.items()]
    (folder / OWN_SET / RELATIONS).write_bytes(encoder.encode_lines(listing))
    for name, facts in by_relation(members).items():
        lines = [_FactRecord(fact.subject, fact.object) for fact in facts]
        (folder / OWN_SET / f"{name}.jsonl").write_bytes(encoder.encode_lines(lines))
    return folder / OWN_SET


def holds_facts(path: PathLike) -> bool:
    """Returns True if `path` holds facts in LAMA's layout, and False if it holds sentences."""

    def is_facts(file: Path) -> bool:
        first = next((line for _, line in numbered(file) if line.strip()), "")
        return file.name.lower() == RELATIONS or '"sub_label"' in first

    files = expand(path, [".txt", ".jsonl"])
    if not any(file.suffix.lower() == ".jsonl" and is_facts(file) for file in files):
        return False
    for file in files:
        if file.suffix.lower() == ".txt" and not file.name.startswith("common_vocab"):
            raise UserError(
                f"{path} holds both facts and sentences ({file.name}). "
                "Give the sentences as data.path and the facts as data.eval_path."
            )
    return True


def tidy(text: str) -> str:
    """Strips `text` and replaces no-break spaces, which pasted text has and which change tokens."""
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
    """Returns the name and template of a file's relation, from the nearest `relations.jsonl`."""
    stem = re.sub(r"_test$", "", file.stem, flags=re.IGNORECASE)
    own = file.absolute().parent.resolve()
    nearby = [*own.glob("*"), *own.parent.glob("*")]
    listings = [path for path in nearby if path.name.lower() == RELATIONS]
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
    """Returns `{relation name in lower case: (name, template)}`."""
    templates: dict[str, tuple[str, str]] = {}
    for place, line in records(listing, _RelationRecord, _RELATION_EXAMPLE):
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
