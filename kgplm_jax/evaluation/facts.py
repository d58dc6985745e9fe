"""Facts in LAMA's layout: `relations.jsonl`, and a folder for each set with a file a relation."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from data_prep.errors import UserError
from data_prep.lines import records
from data_prep.paths import expand

_FACT_EXAMPLE = '{"sub_label": "Dante", "obj_label": "Florence"}'
_RELATION_EXAMPLE = '{"relation": "P19", "template": "[X] was born in [Y] ."}'

# The paper's names for LAMA's folders. Any other folder gives a set its own name.
SET_NAMES = {
    "google_re": "Google-RE",
    "trex": "T-REx",
    "google_re_uhn": "UHN-Google-RE",
    "trex_uhn": "UHN-T-REx",
}
# LAMA keeps these in its code, not in its files.
GOOGLE_RE_TEMPLATES = {
    "place_of_birth": "[X] was born in [Y] .",
    "date_of_birth": "[X] (born [Y]).",
    "place_of_death": "[X] died in [Y] .",
}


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
    sets: dict[str, list[Fact]]
    skipped: dict[str, Counter[str]]  # for each set, by reason


class _Relation(msgspec.Struct):
    relation: str
    template: str


class _Line(msgspec.Struct):
    sub_label: str
    obj_label: str | int


def read_facts(path: str) -> Facts:
    """Reads a folder, or any of its sets or files. A fact that a relation repeats counts once."""
    facts = Facts({}, {})
    for file in expand([path], [".jsonl"]):
        if file.name == "relations.jsonl":
            continue
        name = SET_NAMES.get(file.parent.name.lower(), file.absolute().parent.name)
        relation = file.stem.removesuffix("_test")
        template = _template(relation, file)
        lines = [
            Fact(relation, template, line.sub_label, str(line.obj_label))
            for _, line in records(file, _Line, _FACT_EXAMPLE)
        ]
        distinct = list(dict.fromkeys(lines))
        facts.sets.setdefault(name, []).extend(distinct)
        facts.skipped.setdefault(name, Counter())["duplicate"] += len(lines) - len(distinct)
    if not any(facts.sets.values()):
        raise UserError(f"{path} holds no facts. Give a folder in LAMA's layout.")
    return facts


def _template(relation: str, file: Path) -> str:
    for folder in file.absolute().parents[:2]:
        listing = folder / "relations.jsonl"
        for place, each in (
            records(listing, _Relation, _RELATION_EXAMPLE) if listing.is_file() else ()
        ):
            if each.relation == relation:
                if "[X]" not in each.template or each.template.count("[Y]") != 1:
                    raise UserError(f"{place}: a template needs [X] and one [Y].")
                return each.template
    if relation in GOOGLE_RE_TEMPLATES:
        return GOOGLE_RE_TEMPLATES[relation]
    raise UserError(f"{file} has no template. Add the relation {relation} to relations.jsonl.")
