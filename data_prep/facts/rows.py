"""Turns the rows of a file into facts: cloze sentences, or subject, relation and object."""

import functools
import re
from typing import Any

from data_prep.common.errors import UserError
from data_prep.facts.fact import (
    Fact,
    checked_label,
    checked_sentence,
    checked_template,
    split_at_gaps,
    tidy,
)
from data_prep.tables import Row, Table, key, listed_in

EXAMPLE = '{"masked_sentences": ["Dante was born in [MASK]."], "obj_label": "Florence"}'
FORMS = (
    "Give a table whose header is subject,relation,object or sentence,answer, "
    f"or JSON Lines like {EXAMPLE}"
)
# The names that each field may have. Of those in a row, the first is used.
_NAMES = {
    "sentence": "masked_sentences masked_sentence cloze sentence question prompt text",
    "subject": "sub_label subject_label subject subj sub head",
    "relation": "relation_label predicate_label property_label relation predicate predicate_id "
    "property pred rel",
    "template": "template",
    "object": "obj_label object_label object objects obj answer answers tail target",
    "aliases": "obj_aliases object_aliases answer_aliases aliases alias synonyms",
}
FIELDS = {field: list(map(key, names.split())) for field, names in _NAMES.items()}
COLUMNS = [name for names in FIELDS.values() for name in names]
_IDENTIFIER = re.compile(r"(\w+:)?P\d+|\w+://\S+|/\S+")  # of Wikidata, RDF or Freebase


def first_row(file: Table) -> Row:
    return file.first(COLUMNS, EXAMPLE)


def is_cloze(row: Row) -> bool:
    return _has(row, "object") and len(split_at_gaps(str(_get(row, "sentence")))) > 1


def is_triple(row: Row) -> bool:
    return _has(row, "subject", "object") and (_has(row, "relation") or _has(row, "template"))


def is_fact(row: Row) -> bool:
    """Returns True for a row with the fields of a fact, even if their values are wrong."""
    return is_triple(row) or _has(row, "sentence", "object")


def lacks_wording(row: Row) -> bool:
    """Returns True for a row like T-REx's, whose relation is only an identifier."""
    worded = {*FIELDS["relation"], "template", "maskedsentences"} - {"predicateid", "pred"}
    return not (row.keys() & worded or is_cloze(row))


def read(file: Table) -> list[Fact]:
    rows = file.rows_under(COLUMNS, EXAMPLE)
    return [fact for place, row in rows for fact in facts_of(row, place, file.is_grid)]


def facts_of(row: Row, place: str, in_table: bool = False) -> list[Fact]:
    """Returns the fact of a row, or one for each of its sentences if they all have a mask."""
    if not is_fact(row):
        raise UserError(f"{place}: this is not a fact. {FORMS}")

    values = functools.partial(_values, row, place, in_table)

    def single(field: str) -> str:
        if len(found := values(field)) > 1:
            raise UserError(f"{place}: the {field} is a list. Write a row for each {field}.")
        return "".join(found)

    if not (answers := answers_of(row, place, in_table)):
        raise UserError(f"{place}: the answer is empty. Fill it in, or remove the row.")
    answer, *others = answers
    relation, subject, sentences = single("relation"), single("subject"), values("sentence")
    fact = Fact(relation, "", subject, answer, tuple(others), lama_protocol=False)
    # A "text" without a mask beside a triple is only its evidence.
    if is_cloze(row) or not is_triple(row) or (sentences and "maskedsentences" in row):
        if not (sentences and all(len(split_at_gaps(each)) > 1 for each in sentences)):
            sentences = [" ".join(sentences)]
        return [fact._replace(sentence=checked_sentence(s, subject, place)) for s in sentences]
    template = _template(single("template") or relation, place)
    subject = checked_label(subject, place)
    return [fact._replace(relation=relation or template, template=template, subject=subject)]


def answers_of(row: Row, place: str, in_table: bool) -> list[str]:
    """Returns the true objects and then their aliases, or nothing if there is no object."""
    objects = _values(row, place, in_table, "object", r"\|" if in_table else "")
    aliases = _values(row, place, in_table, "aliases", r"[|;\n]") if objects else []
    return list(dict.fromkeys(checked_label(each, place) for each in objects + aliases))


def _values(row: Row, place: str, in_table: bool, field: str, separator: str = "") -> list[str]:
    value = listed_in(_get(row, field)) if in_table else _get(row, field)
    if separator and isinstance(value, str):
        value = re.split(separator, value)
    each = [one for one in (value if isinstance(value, list) else [value]) if one is not None]
    if not all(type(one) in (str, int, float) for one in each):
        raise UserError(f"{place}: the {field} must be text, a number or a list of them.")
    return [text for one in each if (text := tidy(str(one)))]


def _template(relation: str, place: str) -> str:
    if re.search(r"\[[xy]\]", relation, re.IGNORECASE):
        return checked_template(relation, place)
    if not relation or _IDENTIFIER.fullmatch(relation) or len(split_at_gaps(relation)) > 1:
        raise UserError(
            f"{place}: the relation {relation[:80]!r} cannot stand between subject and object. "
            "Write words like `was born in`, or a template like `[X] was born in [Y].`"
        )
    return f"[X] {relation.replace('_', ' ')} [Y]."


def _has(row: Row, *fields: str) -> bool:
    return all(any(name in row for name in FIELDS[field]) for field in fields)


def _get(row: Row, field: str) -> Any:
    return next((row[name] for name in FIELDS[field] if name in row), None)
