"""Reads the facts to rank, lists of possible answers, and paraphrases. Does not import JAX."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from data_prep import tables
from data_prep.common import lines, progress
from data_prep.common.errors import UserError, listed
from data_prep.common.paths import PathLike
from data_prep.facts import files as facts
from data_prep.facts.fact import checked_label, checked_template, tidy
from data_prep.tables import Table, listed_in
from data_prep.tables.files import find
from kgplm_jax.ranking import bear
from kgplm_jax.ranking.questions import ANY_RELATION, AnswerLists, Questions

_ANSWER_COLUMNS = ("answer", "answers", "candidate", "candidates", "object", "objlabel", "name")
_TEMPLATE_COLUMNS = ("pattern", "patterns", "template", "templates", "paraphrase")
_RELATION_COLUMNS = ("relation", "predicateid")


def read_questions(path: PathLike, lists: AnswerLists | None, lite: bool) -> Questions:
    """Reads BEAR's folders and any other facts. Commas separate several paths."""
    files, unread = find(path, tables.ENDINGS)
    folders: dict[Path | None, list[Table]] = defaultdict(list)
    for file in files:
        if file.path.name != bear.LITE_INDICES:
            folders[bear.folder_of(file)].append(file)
    own = folders.pop(None, [])
    if len(folders) > str(path).count(",") + 1:
        raise UserError(f"{path} holds several sets: {listed(list(map(str, folders)))}. Give one.")
    if not folders and (lite or len(own) < len(files)):
        raise UserError(f"{path} has no {bear.METADATA}. For data.lite, give BEAR-big's folder.")
    if folders and all(file.in_folder and not facts.holds_facts(file) for file in own):
        questions = Questions(str(path))
    else:
        questions = Questions.of_facts(facts.facts_in(str(path), own, unread), lists)
    for folder, members in folders.items():
        bear.read(questions, Path(folder or ""), members, lite, lists)
    relations = {each.relation.casefold() for own in questions.sets.values() for each in own}
    if unused := sorted({*(lists or ())} - relations - {ANY_RELATION}):
        progress.note(f"warning: no fact is ranked with the answers listed for {listed(unused)}")
    return questions


def read_answers(path: PathLike) -> AnswerLists:
    """Reads one answer per line, or a table with `answer` and perhaps `relation`."""
    lists = defaultdict(list)
    for file in find(path, (".txt", *tables.ENDINGS))[0]:
        for place, relation, text in _entries(file, _ANSWER_COLUMNS):
            lists[relation or ANY_RELATION].append(checked_label(text, place))
    if not lists:
        raise UserError(f"{path} holds no answers. Write one per line.")
    return {relation: list(dict.fromkeys(answers)) for relation, answers in lists.items()}


def read_templates(path: PathLike) -> dict[str, list[str]]:
    """Returns each relation's paraphrases. Without a `relation`, a file's stem names it."""
    templates = defaultdict(list)
    for file in find(path, (".txt", *tables.ENDINGS))[0]:
        for place, relation, text in _entries(file, _TEMPLATE_COLUMNS):
            templates[relation or file.stem.casefold()].append(checked_template(text, place))
    if not templates:
        raise UserError(f'{path} holds no templates. Write lines like {{"pattern": "[X] is [Y]."}}')
    return {relation: list(dict.fromkeys(own)) for relation, own in templates.items()}


def _entries(file: Table, columns: tuple[str, ...]) -> Iterator[tuple[str, str, str]]:
    """Yields (place, relation in lower case, text) from rows, or else from plain lines."""
    known, example = (*columns, *_RELATION_COLUMNS), f'{{"{columns[0]}": "..."}}'
    for place, row in file.rows_or_lines(known, example):
        if (value := next((row[key] for key in (*columns, "text") if key in row), ...)) is ...:
            raise UserError(f"{place}: there is no {columns[0]}. Give a column of that name.")
        relation = next((str(row[key]) for key in _RELATION_COLUMNS if row.get(key)), "")
        for text in lines.strings(listed_in(value)):
            yield place, tidy(relation).casefold(), text
