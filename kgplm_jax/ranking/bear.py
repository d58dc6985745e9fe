"""Reads BEAR's layout: `metadata_relations.json`, and beside it a file for each relation."""

from pathlib import Path
from typing import Any

import msgspec

from data_prep.common import lines, paths, progress
from data_prep.common.errors import UserError
from data_prep.facts.fact import Fact, checked_label, checked_template
from data_prep.tables import Row, Table
from data_prep.tables.files import warn_left_out
from kgplm_jax.ranking.questions import AnswerLists, Questions, listed_for

METADATA = "metadata_relations.json"
LITE_INDICES = "bear_lite_indices.json"
_FACT_EXAMPLE = '{"sub_label": "Dante", "obj_label": "Florence"}'


class _Relation(msgspec.Struct):
    templates: list[str]
    answer_space_labels: list[str | int] | None = None  # BEAR-big has none


def folder_of(file: Table) -> Path | None:
    """Returns the file's folder, if that has BEAR's layout."""
    folder = file.path.absolute().parent
    return folder if (folder / METADATA).is_file() else None


def read(
    questions: Questions, folder: Path, files: list[Table], lite: bool, lists: AnswerLists | None
) -> None:
    """Adds the relations in `files` to `questions`, as one set that is named after `folder`."""
    relations = _json(folder / METADATA, dict[str, _Relation])
    by_name = {file.stem.casefold(): file for file in files if file.path.name != METADATA}
    records = {
        relation: list(by_name[relation.casefold()].rows(None, _FACT_EXAMPLE))
        for relation in relations
        if relation.casefold() in by_name
    }
    if not records:
        raise UserError(f"No given file is a relation of {folder / METADATA}. Give its folder.")
    known = set(map(str.casefold, relations))
    unknown = [file.path for stem, file in by_name.items() if stem not in known]
    warn_left_out(unknown, f"with no relation in {METADATA}")
    if len(records) < len(relations):
        progress.note(f"Read {len(records)} of the {len(relations)} relations in {METADATA}.")
    name = paths.shown(folder.resolve().name)
    if lite and (subset := _lite(records, folder)) != records:
        name, records = f"{name}-lite", subset
    for relation, rows in records.items():
        place, about = f"{folder / METADATA}, {relation}", relations[relation]
        templates = [checked_template(each, place) for each in about.templates or [""]]
        labels = [checked_label(each, place) for each in about.answer_space_labels or ()]
        facts = [_fact(relation, record, labels, place) for place, record in rows]
        objects = list(dict.fromkeys(fact.object for fact in facts))
        questions.add(name, facts, listed_for(relation, lists) or labels or objects, templates)


def _fact(relation: str, row: Row, labels: list[str], place: str) -> Fact:
    answer, index = row.get("objlabel"), row.get("answeridx")
    if labels and index is not None:
        if index not in range(len(labels)):
            raise UserError(f"{place}: answer_idx must be from 0 to {len(labels) - 1}.")
        answer = labels[index]
    subject, name = (checked_label(each, place) for each in (row.get("sublabel"), answer))
    return Fact(relation, "", subject, name, lines.strings(row.get("objaliases")))


def _lite(records: dict[str, list[Any]], folder: Path) -> dict[str, list[Any]]:
    """Keeps the lite subset. Its indices count BEAR-big's rows, and BEAR is that subset already."""
    nearby = (each / LITE_INDICES for each in (folder, folder.resolve().parent))
    if not (file := next(filter(Path.is_file, nearby), None)):
        raise UserError(f"data.lite needs {LITE_INDICES} in {folder} or beside it.")
    indices, subset = _json(file, dict[str, list[int]]), {}
    for relation in (each for each in records if each in indices):
        rows, own = records[relation], indices[relation]
        if len(rows) != len(own) and not all(0 <= index < len(rows) for index in own):
            raise UserError(f"{file} lists rows that {relation} in {folder} lacks. Give BEAR-big.")
        subset[relation] = rows if len(rows) == len(own) else [rows[index] for index in own]
    return subset


def _json(file: Path, shape: Any) -> Any:
    try:
        return msgspec.json.decode(lines.whole(file), type=shape)
    except msgspec.DecodeError as error:
        raise UserError(f"{file} is not in BEAR's format ({error}). Copy it again.") from error
