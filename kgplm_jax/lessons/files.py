"""Reads and writes statements as JSON Lines, each with its `document` and its `wordings`."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from data_prep.common import lines
from data_prep.common.errors import UserError, listed
from data_prep.documents.document import Document
from data_prep.documents.marking import Marker
from data_prep.documents.names import EntityRecord
from data_prep.matching import asked_spans
from data_prep.matching.terms import is_english
from data_prep.options import TextOptions
from data_prep.reading import Reading, is_stored
from kgplm_jax.lessons.statement import Statement, spans_of, text_of, wording_of

FILE = "statements.jsonl"
_EXAMPLE = '{"document": "03.md", "wordings": ["Ann was born in Oslo.", "Oslo is her birthplace."]}'


class Record(msgspec.Struct):
    document: str
    wordings: list[str]


def records(statements: Iterable[Statement]) -> list[Record]:
    return [Record(each.document, list(map(text_of, each.wordings))) for each in statements]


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
    texts = [Document(" ".join(wording.split())) for each in found for wording in each.wordings]
    options = TextOptions(language=text.language, auto_spans=auto_spans)
    Marker(names, options, (each.text for each in text.documents)).mark(texts)
    for each in texts if auto_spans else ():
        asked_spans.adjust(each, is_english(text.language))
    wordings = (known.get(each.text) or wording_of(each.text, each.spans) for each in texts)
    return [
        Statement(
            x.document,
            tuple(next(wordings) for _ in x.wordings),
            known.keys().isdisjoint(x.wordings),
        )
        for x in found
    ]
