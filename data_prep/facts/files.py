"""Gets sets of facts from files or from Python. Does not import JAX.

`read_facts(path)` reads files and folders; commas separate several. A table or a JSON Lines file is
one set, named by its stem. In LAMA's layout a folder is a set. `cloze_facts` builds a set from
(sentence, answer) pairs, and `|` joins sets with different names:

    quiz = cloze_facts([("Dante was born in [MASK].", ["Florence", "Firenze"])], "quiz")
    facts = read_facts("capitals.csv") | quiz

`kgplm_jax.probing.lama` asks a model about them.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import msgspec

from data_prep import tables
from data_prep.common import paths
from data_prep.common.errors import UserError
from data_prep.common.paths import PathLike
from data_prep.facts import lama_layout
from data_prep.facts import rows as fact_rows
from data_prep.facts.fact import Fact, Facts, checked_label, checked_template
from data_prep.tables import Table
from data_prep.tables.files import find, warn_left_out

OWN_SET = "Own"
_TYPED_EXAMPLE = '{"[X] was born in [Y].": {"Dante": "Florence"}}'
_CLOZE_EXAMPLE = '[("Dante was born in [MASK].", "Florence")]'

Answer = str | int | Sequence[str | int]  # with a list, any of its answers is right
Typed = Mapping[str, Mapping[str, Answer]]  # {template: {subject: object}}
Clozes = Iterable[tuple[str, Answer]]


def read_facts(path: PathLike) -> Facts:
    """Reads the facts in files and folders. Commas separate several paths."""
    return facts_in(str(path), *find(path, tables.ENDINGS))


def facts_in(path: str, files: list[Table], unread: list[Path]) -> Facts:
    """Reads `files`. Warnings name those that have no facts, and the `unread` ones."""
    warn_unread(unread)
    files = [file for file in files if not _is_listing(file)]
    relations = [file for file in files if _is_relation(file)]
    folders = lama_layout.set_names(set(map(lama_layout.folder_of, relations)))
    facts, left_out = Facts(path), []
    for file in files:
        folder = lama_layout.folder_of(file)
        if relations and lama_layout.is_left_out_by_paper(file):
            facts.skipped[folder.name]["no_template"] += sum(1 for _ in file.rows(None))
        elif file in relations:
            facts.add(folders[folder], lama_layout.read(file), file.path)
        elif fact_rows.is_fact(fact_rows.first_row(file)):
            name = _set_name(file, files, {*folders.values(), *facts.sets})
            facts.add(name, fact_rows.read(file), file.path)
        elif file.in_folder or file.is_empty():
            left_out.append(file.path)
        else:
            raise UserError(f"{file.path} holds no facts. {fact_rows.FORMS}")
    warn_left_out(left_out, "with no facts")
    if not facts.sets:
        raise UserError(f"{path} holds no facts. {fact_rows.FORMS}")
    return facts


def warn_unread(files: list[Path]) -> None:
    warn_left_out([f for f in files if not is_word_list(f)], "with other endings")


def _is_listing(file: Table) -> bool:
    """Returns True for LAMA's list of templates, and False for facts that have its name."""
    if file.path.name.lower() != lama_layout.RELATIONS:
        return False
    return file.in_folder or not fact_rows.is_fact(fact_rows.first_row(file))


def _is_relation(file: Table) -> bool:
    """Returns True for a file that belongs to LAMA's layout, even if it lacks its template."""
    if file.is_grid or not (row := fact_rows.first_row(file)):
        return False
    if not fact_rows.is_fact(row):
        return "sublabel" in row or (file.kind == ".jsonl" and bool(lama_layout.relation_of(file)))
    if "sublabel" not in row:
        return False
    return fact_rows.lacks_wording(row) or bool(lama_layout.relation_of(file))


def _set_name(file: Table, files: list[Table], taken: set[str]) -> str:
    """Returns the file's stem. Files with the same stem get longer names: `taught/facts`."""
    namesakes = [each.path.absolute() for each in files if each.stem == file.stem]
    above = os.path.commonpath([each.parent for each in namesakes])
    folder = file.path.absolute().parent.relative_to(above)
    name = paths.shown((folder / file.stem).as_posix())
    return paths.shown((folder / file.path.name).as_posix()) if name in taken else name


def is_word_list(file: Path) -> bool:
    """Returns True for the vocabulary files that come with LAMA."""
    return file.name.startswith("common_vocab")


def holds_facts(file: Table) -> bool:
    """Returns True if the file holds facts, and False if it may hold plain sentences."""
    if file.path.name.lower() == lama_layout.RELATIONS:
        return True
    row = fact_rows.first_row(file)
    is_triple = fact_rows.is_triple(row) and "text" not in row
    has_lama_key = bool(row.keys() & {"sublabel", "maskedsentences"})
    return has_lama_key or is_triple or fact_rows.is_cloze(row)


def cloze_facts(pairs: Clozes, name: str = OWN_SET) -> Facts:
    """Builds one set from (sentence with a [MASK], answer) pairs. An answer may be a list."""
    try:
        checked = msgspec.convert(list(pairs), list[tuple[str, str | int | list[str | int]]])
    except (TypeError, msgspec.ValidationError) as error:
        raise UserError(f"The facts are not like {_CLOZE_EXAMPLE}: {error}.") from error
    if not checked:
        raise UserError(f"There are no facts. Give some like {_CLOZE_EXAMPLE}.")
    rows = enumerate(({"sentence": text, "answer": answer} for text, answer in checked), 1)
    facts = Facts("the list")
    facts.add(name, [fact for n, row in rows for fact in fact_rows.facts_of(row, f"Fact {n}")])
    return facts


def typed_facts(typed: Typed) -> Facts:
    """Converts `{template: {subject: object}}` to one set, with relations numbered from 1."""
    try:
        checked = msgspec.convert(typed, dict[str, dict[str, str | int | list[str | int]]])
    except msgspec.ValidationError as error:
        raise UserError(f"The facts are not like {_TYPED_EXAMPLE}: {error}.") from error
    members = []
    for number, (text, pairs) in enumerate(checked.items(), 1):
        template = checked_template(text, "facts")
        for subject, answer in pairs.items():
            objects = answer or [""] if isinstance(answer, list) else [answer]
            labels = [checked_label(each, text) for each in [subject, *objects]]
            members.append(Fact(str(number), template, labels[0], labels[1], tuple(labels[2:])))
    if not members:
        raise UserError(f"There are no facts. Give some like {_TYPED_EXAMPLE}.")
    facts = Facts("the dictionary")
    facts.add(OWN_SET, list(dict.fromkeys(members)))
    return facts


def write_facts(given: Typed | Clozes, folder: Path) -> Path:
    """Saves facts from Python in `folder`, and returns the path that `read_facts` takes."""
    if isinstance(given, Mapping):
        lama_layout.write(typed_facts(given).distinct(), folder / OWN_SET)
        return folder / OWN_SET
    rows = [{"sentence": f.sentence, "answers": f.answers} for f in cloze_facts(given).distinct()]
    file = folder / f"{OWN_SET}.jsonl"
    file.write_bytes(msgspec.json.Encoder().encode_lines(rows))
    return file
