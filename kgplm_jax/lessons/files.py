"""Reads and writes statements as JSON Lines, each a `Record`."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from data_prep.common import lines
from data_prep.common.errors import UserError, listed
from data_prep.documents.document import Document
from data_prep.documents.marking import Marker
from data_prep.documents.names import EntityRecord
from data_prep.facts.fact import as_question
from data_prep.matching import asked_spans
from data_prep.matching.terms import is_english
from data_prep.options import TextOptions
from data_prep.reading import Reading, is_stored
from kgplm_jax.lessons.statement import MarkedSpan, Statement, spans_of, text_of, wording_of

FILE = "statements.jsonl"
_EXAMPLE = '{"document": "03.md", "wordings": ["Ann was born in Oslo.", "Oslo is her birthplace."]}'


class Record(msgspec.Struct, omit_defaults=True):
    document: str
    wordings: list[str]
    answer: str = ""  # if it has one, the wordings are questions


class Written(NamedTuple):
    """What a writer adds to a lesson."""

    records: list[Record]
    dropped: Counter[str]  # wordings and whole replies, by reason
    covered: float = 1.0  # the share of the names and phrases that have a question

    def __str__(self) -> str:
        reasons = ", ".join(f"{n:,} {why.replace('_', ' ')}" for why, n in self.dropped.items())
        wordings = sum(len(each.wordings) for each in self.records)
        return f"The writer gave {wordings:,} wordings to teach; dropped: {reasons or 'none'}"


def records(statements: Iterable[Statement]) -> list[Record]:
    return [
        Record(x.document, [text_of(y[:-3] if x.answer else y) for y in x.wordings], x.answer)
        for x in statements
    ]


def document_names(text: Reading, path: str) -> dict[str, str]:
    """Returns the path of each document's source within `path`: a folder, a file or a glob.

    A corpus does not know its documents' files, so they get an empty one.
    """
    sources = list(dict.fromkeys([*(each.source for each in text.documents), *text.doubted]))
    if not text.files:
        return {each: each * is_stored(path) for each in sources}
    folder = os.path.expanduser(path)
    if not os.path.isdir(folder):
        folder = os.path.commonpath([os.path.dirname(os.path.abspath(x)) for x in sources])
    return {each: Path(os.path.relpath(each, folder)).as_posix() for each in sources}


def read(file: Path, documents: Iterable[str] = ()) -> list[Record]:
    """With `documents`, it refuses a statement of any other."""
    found, known = [], dict.fromkeys(documents)
    for place, record in lines.records(file, Record, _EXAMPLE):
        name = record.document.strip().replace("\\", "/")
        record.document = name and Path(name).as_posix()
        record.wordings = [each for each in record.wordings if each.strip()]
        if known and record.document not in known:
            raise UserError(
                f"{place}: {listed([record.document])} is not a document of data.path, which has "
                f"{listed(list(known), 5)}. Give its path within data.path, or remove the line."
            )
        found += [record] * bool(record.wordings)
    if not found:
        raise UserError(f"data.statements: {file} has no statement. Write lines like {_EXAMPLE}")
    return found


def marked(
    found: Sequence[Record],
    made: Sequence[Statement],
    text: Reading,
    auto_spans: bool,
) -> list[Statement]:
    """Finds the names of the statements `made` of the text, and any `auto_spans`.

    A wording that is one of those statements keeps its spans, and is no paraphrase.
    """
    known = {text_of(wording): wording for each in made for wording in each.wordings}
    names = {
        span.text: EntityRecord(span.entity, (span.type,))
        for wording in known.values()
        for span in spans_of(wording)
        if span.type != "term" or not auto_spans
    }
    spaced = ((each, " ".join(x.split())) for each in found for x in each.wordings)
    texts = [Document(as_question(x) if each.answer.strip() else x) for each, x in spaced]
    options = TextOptions(language=text.language, auto_spans=auto_spans)
    Marker(names, options, (each.text for each in text.documents)).mark(texts)
    for each in texts if auto_spans else ():
        asked_spans.adjust(each, is_english(text.language))
    wordings = (known.get(each.text) or wording_of(each.text, each.spans) for each in texts)
    statements = []
    for x in found:
        answer = " ".join(x.answer.split())
        kind = min(names[answer].types) if answer in names else "phrase"
        end = (" ", MarkedSpan(answer, answer, kind), ".") if answer else ()
        own = tuple((*next(wordings), *end) for _ in x.wordings)
        is_paraphrased = bool(answer) or known.keys().isdisjoint(x.wordings)
        statements.append(Statement(x.document, own, is_paraphrased, answer=answer))
    return statements
