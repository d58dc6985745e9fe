"""Facts in LAMA's layout: `relations.jsonl`, and a folder for each set with a file a relation."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from data_prep.errors import UserError
from data_prep.lines import numbered, records
from data_prep.paths import PathLike, expand

RELATIONS = "relations.jsonl"
MAX_LABEL_CHARACTERS = 10_000
_FACT_EXAMPLE = '{"sub_label": "Dante", "obj_label": "Florence"}'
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

Skipped = defaultdict[str, Counter[str]]  # for each set, by reason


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

    def add(self, name: str, file: Path) -> None:
        """Reads one relation's file into a set. A fact that the set already has counts once."""
        lines = list(records(file, _Line, _FACT_EXAMPLE))
        if not lines:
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


def _label(value: str | int, place: str) -> str:
    label = str(value).strip()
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
        template = line.template.strip().replace("[x]", "[X]").replace("[y]", "[Y]")
        if "[X]" not in template or template.count("[Y]") != 1:
            raise UserError(
                f"{place}: the template {template[:80]!r} needs [X] for the subject and exactly "
                "one [Y] for the answer."
            )
        if templates.setdefault(name.lower(), (name, template))[1] != template:
            raise UserError(f"{place}: {name} already has another template. Keep one of them.")
    return templates
