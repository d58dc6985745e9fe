"""LAMA's layout of facts: `relations.jsonl`, a folder per set, and a file per relation."""

import os
import re
from pathlib import Path

import msgspec

from data_prep.common import paths
from data_prep.common.errors import UserError
from data_prep.common.lines import records
from data_prep.facts.fact import Fact, by_relation, checked_label, checked_template
from data_prep.tables import Table

RELATIONS = "relations.jsonl"
_FACT_EXAMPLE = '{"sub_label": "Dante", "obj_label": "Florence"}'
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


class _RelationRecord(msgspec.Struct):
    relation: str | int
    template: str


def folder_of(file: Table) -> Path:
    return file.path.absolute().parent.resolve()


def is_left_out_by_paper(file: Table) -> bool:
    return (folder_of(file).name.lower(), file.path.name.lower()) in _SENTENCE_SETS


def read(file: Table) -> list[Fact]:
    """Reads one relation's file."""
    if not (relation := relation_of(file)):
        example = _RELATION_EXAMPLE.replace("P19", _stem(file))
        listing = next(iter(_listings(file)), folder_of(file).parent / RELATIONS)
        raise UserError(f"{file.path} has no template. Add to {listing} a line like {example}")
    facts = []
    for place, row in file.rows(None, _FACT_EXAMPLE):
        objects = answer if isinstance(answer := row.get("objlabel"), list) else [answer]
        labels = [checked_label(each, place) for each in [row.get("sublabel"), *(objects or [""])]]
        facts.append(Fact(*relation, labels[0], labels[1], tuple(labels[2:])))
    return facts


def write(facts: list[Fact], folder: Path) -> None:
    """Saves one set, with its `relations.jsonl` inside it."""
    encoder, groups = msgspec.json.Encoder(), by_relation(facts)
    folder.mkdir(parents=True)
    listing = [_RelationRecord(name, members[0].template) for name, members in groups.items()]
    (folder / RELATIONS).write_bytes(encoder.encode_lines(listing))
    for name, members in groups.items():
        lines = [{"sub_label": f.subject, "obj_label": f.answers} for f in members]
        (folder / f"{name}.jsonl").write_bytes(encoder.encode_lines(lines))


def set_names(folders: set[Path]) -> dict[Path, str]:
    """Names each folder's set. Equal names get their parent folders as prefix: `taught/T-REx`."""
    names = {folder: SET_NAMES.get(folder.name.lower(), folder.name) for folder in folders}
    for folder, name in (plain := dict(names)).items():
        if len(namesakes := [other for other in folders if plain[other] == name]) > 1:
            above = folder.relative_to(os.path.commonpath(namesakes)).parent
            names[folder] = (above / (name if above.name else folder.name)).as_posix()
    return {folder: paths.shown(name) for folder, name in names.items()}


def relation_of(file: Table) -> tuple[str, str] | None:
    """Returns the name and template of a file's relation, from the nearest `relations.jsonl`."""
    stem = _stem(file).lower()
    for listing in _listings(file):
        templates = _templates(listing)
        if found := templates.get(file.stem.lower()) or templates.get(stem):
            return found
    return (stem, GOOGLE_RE_TEMPLATES[stem]) if stem in GOOGLE_RE_TEMPLATES else None


def _stem(file: Table) -> str:
    return re.sub(r"_test$", "", file.stem, flags=re.IGNORECASE)


def _listings(file: Table) -> list[Path]:
    nearby = [*folder_of(file).glob("*"), *folder_of(file).parent.glob("*")]
    return [path for path in nearby if path.name.lower() == RELATIONS]


def _templates(listing: Path) -> dict[str, tuple[str, str]]:
    """Returns `{relation name in lower case: (name, template)}`."""
    templates: dict[str, tuple[str, str]] = {}
    for place, line in records(listing, _RelationRecord, _RELATION_EXAMPLE):
        name = str(line.relation).strip()
        template = checked_template(line.template, place)
        if templates.setdefault(name.lower(), (name, template))[1] != template:
            raise UserError(f"{place}: {name} already has another template. Keep one of them.")
    return templates
