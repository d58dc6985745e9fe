"""Makes a statement of each sentence or table cell, as it was written, under its headings.

Nothing is split, resolved or reworded here. Whatever a sentence stands under may limit or deny it,
so all of that goes in front of it.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from data_prep.documents import leads
from data_prep.documents.document import Document, Sentence
from data_prep.documents.marking import other_language
from data_prep.matching import asked_spans
from data_prep.reading import Reading
from kgplm_jax.lessons import tables
from kgplm_jax.lessons.statement import (
    NAME_WORDS,
    Context,
    MarkedSpan,
    Statement,
    Wording,
    spans_of,
    text_of,
    wording_of,
)

LONGEST = 1000  # characters of a statement
NO_SPAN, OTHER_LANGUAGE, TOO_LONG = "no_name_number_or_term", "in_another_language", "too_long"

_NAME_AND_REST = re.compile(r"(.*?)( \([^()]*\))?")


class LeftOut(NamedTuple):
    document: str
    text: str
    reason: str


class Made(NamedTuple):
    statements: list[Statement]
    left_out: list[LeftOut]
    taught: Counter[str]  # sentences, by document. A table's row counts as one.


def statements(text: Reading, names: Mapping[str, str] | None, needs_spans: bool = True) -> Made:
    """`names` has a name for each document's source, if that is not the source itself."""
    made = Made([], [], Counter())
    for document, sentences in zip(text.documents, text.sentences, strict=True):
        name = names[document.source] if names else document.source
        no_span = OTHER_LANGUAGE if other_language(document.text, text.language) else NO_SPAN
        for sentence, found in _in_context(document, sentences):
            usable = [
                Statement(name, (context.around(own),), context=context)
                for context, own in found
                if spans_of(own) or not needs_spans
            ]
            fitting = [each for each in usable if len(text_of(each.wordings[0])) <= LONGEST]
            made.statements.extend(fitting)
            if len(fitting) < len(usable):
                made.left_out.append(LeftOut(name, sentence.text, TOO_LONG))
            elif fitting:
                made.taught[name] += 1
            elif sentence.block.kind != "heading":
                made.left_out.append(LeftOut(name, sentence.text, no_span))
    for source, doubted in text.doubted.items():
        name = names[source] if names else source
        made.left_out.extend(LeftOut(name, sentence, reason) for reason, sentence in doubted)
    return made


def _in_context(
    document: Document, sentences: Sequence[Sentence]
) -> Iterator[tuple[Sentence, list[tuple[Context, Wording]]]]:
    title, group = asked_spans.title_of(document), ""
    # A title that is one of the headings ends where the next of its level starts.
    title *= not any(x.kind == "heading" and x.text == title for x in document.blocks)
    marked: dict[str, Wording] = {}  # the headings and sentences so far, which may be context
    rows = Counter((x.headings, x.block.cells[0]) for x in sentences if x.block.cells)
    followers = [*sentences[1:], None]
    for sentence, own_leads, following in zip(
        sentences, leads.of(sentences), followers, strict=False
    ):
        block = sentence.block
        marked[sentence.text] = own = wording_of(sentence.text, sentence.spans)
        if following and sentence.text in following.headings:
            continue
        # In a table, a row of one cell heads the rows below it.
        is_group = len(block.cells) == 1 and not block.cells[0].column
        group = sentence.text if is_group else group * bool(block.cells)
        above = [title * (not tables.is_triple(block)), *sentence.headings, group]
        wordings = [own]
        if block.cells:
            wordings = list(tables.wordings(sentence, rows[sentence.headings, block.cells[0]] == 1))
        yield sentence, [(_context(above, own_leads, each, marked), each) for each in wordings]


def _context(
    headings: list[str], before: list[str], own: Wording, marked: Mapping[str, Wording]
) -> Context:
    before = [x for x in before if x and x not in headings and " ".join(x.split()) != text_of(own)]
    return Context(
        tuple(_as_name(x) or marked.get(x, (x,)) for x in dict.fromkeys(headings) if x),
        tuple(marked.get(x, (x,)) for x in before),
    )


def _as_name(heading: str) -> Wording:
    """A short heading with capitals is one name, though perhaps with words in brackets after it."""
    name, rest = _NAME_AND_REST.fullmatch(" ".join(heading.split())).groups()  # type: ignore[union-attr]
    words = name.split()
    is_name = 0 < len(words) <= NAME_WORDS and all(not x.islower() or len(x) < 4 for x in words)
    return tuple(filter(None, (MarkedSpan.name(name), rest))) if is_name else ()
