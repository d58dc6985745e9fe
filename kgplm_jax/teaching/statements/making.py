"""Gets a lesson's statements: those that were given or written, and the rest by rule."""

from collections import Counter
from collections.abc import Sequence

from data_prep.common import progress
from data_prep.matching.terms import is_english
from data_prep.reading import Reading
from kgplm_jax.teaching.statements import files, rules
from kgplm_jax.teaching.statements.files import Record
from kgplm_jax.teaching.statements.statement import Statement, spans_of


def by_rule(
    lesson: Reading, paths: dict[str, str] | None = None, needs_spans: bool = True
) -> list[Statement]:
    """`paths` has a path for each document's source, if that is not the source itself."""
    names = paths or files.own_names(lesson)
    return [
        Statement(names[document.source], tuple(dict.fromkeys(wordings)))
        for document, sentences in zip(lesson.documents, lesson.sentences, strict=True)
        for bare, wordings in rules.wordings(document, sentences, is_english(lesson.language))
        if spans_of(bare[0]) or not needs_spans
    ]


def with_given(
    given: Sequence[Record], made: Sequence[Statement], lesson: Reading, auto_spans: bool
) -> list[Statement]:
    """A document that has no given statement keeps those that were `made`."""
    covered = {each.document for each in given}
    rest = [each for each in made if each.document not in covered]
    found = files.marked(given, made, lesson, auto_spans)
    if bare := sum(not any(map(spans_of, each.wordings)) for each in found):
        cure = "List the words to learn in data.names"
        progress.note(f"warning: {bare:,} given statements have no name, number or term. {cure}.")
    return found + rest


def names_of(statements: Sequence[Statement]) -> list[str]:
    """Returns the text of every span, the commonest first."""
    spans = (span.text for x in statements for wording in x.wordings for span in spans_of(wording))
    return [name for name, _ in Counter(spans).most_common()]
