"""Finds the lesson that a model was taught, and joins it with a new one. Does not import JAX."""

import itertools
import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from data_prep import reading
from data_prep.common.errors import UserError
from data_prep.documents.document import Document
from data_prep.matching.terms import is_english
from data_prep.options import TextOptions
from data_prep.reading import Reading
from kgplm_jax.asking import names
from kgplm_jax.config import flatten
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.teaching.settings import TeachSettings
from kgplm_jax.teaching.statements import comparing, files, making
from kgplm_jax.teaching.statements.statement import Statement, text_of


class Earlier(NamedTuple):
    documents: list[Document]  # each source is a path within its lesson's `data.path`
    statements: list[Statement]
    files: dict[str, str]  # the absolute path of each source, where that is known
    was_shortened: bool  # else it may have text in which a negation cannot be found
    first_model: str  # where the first lesson started, if only the MLPs have changed since


class Joined(NamedTuple):
    documents: list[Document]
    statements: list[Statement]
    replaced: list[str]  # the documents of which there is a new version
    corrections: list[comparing.Pair]  # the old wording, and the new


FILES = "files.json"  # in a run's corpus/


def find(config: TeachSettings, source: Pretrained) -> Earlier | None:
    """Returns None if the model was not taught, or if its lesson is not wanted."""
    if not (config.earlier.rehearse and config.passages.split):
        return None
    given, export = Path(config.earlier.path).expanduser(), Path(source.name)
    run = (given.parent if given.is_file() else given) if config.earlier.path else None
    if not run and export.is_dir() and export.resolve().name == "export":
        run = export.resolve().parent
    stored = flatten(_read(run / "config.json")) if run else {}
    file = given if given.is_file() else run and run / files.FILE
    is_finished = run and (run / "results.json").exists()
    is_taught = is_finished and stored.get("job") == "teach" and stored.get("passages.split")
    if not (config.earlier.path or is_taught or source.own_file(names.FILE)):
        return None
    corpus = run / "corpus" if run and is_taught else run if config.earlier.path else None
    language = str(stored.get("data.language", config.data.language))
    has_documents = corpus and reading.is_stored(corpus)
    if file and file.is_file():
        records = files.read(file)
        lesson = (
            reading.read(str(corpus), TextOptions(language=language)) if has_documents else None
        )
        lesson = lesson or _of_records(records, language)
        made = making.by_rule(lesson) if has_documents else []
        removed = {each.document for each in made} - {each.document for each in records}
        documents = [each for each in lesson.documents if each.source not in removed]
        listed, auto_spans = names.read(source).names, bool(stored.get("data.auto_spans", True))
        statements = files.marked(records, made, lesson, auto_spans, () if made else listed)
    elif corpus and reading.is_corpus(str(corpus)):  # a run from before there were statements
        lesson = reading.read(str(corpus), TextOptions(language=language))
        documents = lesson.documents
        documents[:] = [
            replace(x, source=f"earlier lesson/{n}") for n, x in enumerate(documents, 1)
        ]
        statements = making.by_rule(lesson)
    else:
        raise UserError(
            f"{source.name} was taught a lesson, which it would forget, and there is no "
            f"{file or files.FILE}. Give that run or its statements as "
            "--config.earlier.path=RUN, or go on without them with --config.earlier.rehearse=false."
        )
    first = stored.get("earlier.model") or stored.get("model.name", "")
    is_comparable = stored.get("retention.trainable") == "mlp" == config.retention.trainable
    was_shortened = is_english(language) and stored.get("passages.reworded") != 0
    known = _read(corpus / FILES) if corpus else {}
    return Earlier(documents, statements, known, was_shortened, str(first) * is_comparable)


def as_earlier(paths: dict[str, str], earlier: Earlier) -> dict[str, str]:
    """Names the files as an earlier lesson would, if its folder is above theirs or below."""
    roots = {
        Path(file[: -len(name)]) for name, file in earlier.files.items() if file.endswith(name)
    }
    names = {file: name for name, file in earlier.files.items()}

    def name(source: str, path: str) -> str:
        file = os.path.abspath(source)
        if file in names or not path or not file.endswith(path):
            return names.get(file, path)
        own = Path(file[: -len(path)])
        near = [x for x in roots if x.is_relative_to(own) or own.is_relative_to(x)]
        return Path(os.path.relpath(file, min(near))).as_posix() if near else path

    return {source: name(source, path) for source, path in paths.items()}


def joined(
    earlier: Earlier, documents: list[Document], statements: Sequence[Statement], given: set[str]
) -> Joined:
    """A document replaces the earlier one with its path, unless their text is the same.

    Then its earlier statements stay, since the user may have corrected them. That is not so for the
    `given` documents, whose statements come from a file or a writer.
    """
    moved = _moved(earlier, documents)
    before = [x._replace(document=moved.get(x.document, x.document)) for x in earlier.statements]
    rest = [replace(x, source=moved.get(x.source, x.source)) for x in earlier.documents]
    old, new = _texts(rest), _texts(documents)
    same = {name for name in new if old.get(name) == new[name]}
    again = new.keys() - {""}  # a corpus's documents have no path
    gone = again - (same - given)
    kept = [x._replace(status="kept") for x in before if x.document not in gone]
    fresh = [each for each in statements if each.document not in same - given]
    fresh, corrections = comparing.with_status(fresh, [x for x in before if x.document in gone])
    taught = {text_of(wording) for each in kept for wording in each.wordings}
    fresh = [
        x._replace(status="kept") if taught.issuperset(map(text_of, x.wordings)) else x
        for x in fresh
    ]
    rest = [each for each in rest if each.source not in again | same]
    return Joined(rest + documents, kept + fresh, sorted(again & old.keys() - same), corrections)


def missing(earlier: Earlier, whole: Joined) -> list[str]:
    """Returns the documents that are still rehearsed, though their files have left their folder."""
    found = ((x, earlier.files.get(x)) for x in dict.fromkeys(x.source for x in whole.documents))
    return [
        x for x, file in found if file and Path(file).parent.exists() and not Path(file).exists()
    ]


def _moved(earlier: Earlier, documents: Sequence[Document]) -> dict[str, str]:
    """Finds new paths for the documents whose file is gone or unknown, by their sentences."""
    sources = {each.source for each in documents}
    lost = [x for x in earlier.documents if x.source and x.source not in sources]
    lost = [x for x in lost if not os.path.exists(earlier.files.get(x.source, ""))]

    def sentences(document: Document) -> Iterator[str]:
        return (" ".join(each.text.casefold().split()) for each in document.sentences())

    owners = {text: x.source for x in (documents if lost else ()) for text in sentences(x)}
    votes: dict[str, Counter[str | None]] = defaultdict(Counter)
    for each in lost:
        votes[each.source].update(map(owners.get, sentences(each)))
    best = {name: (*own.most_common(1)[0], own.total()) for name, own in votes.items() if own}
    return {
        name: owner for name, (owner, count, total) in best.items() if owner and count > total / 2
    }


def _read(file: Path) -> dict[str, Any]:
    """A folder that is no run may lack the file, or have another of that name."""
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _of_records(records: Iterable[files.Record], language: str) -> Reading:
    """Statements that come without their documents stand in for them."""
    groups = itertools.groupby(records, lambda each: each.document)
    texts = ((name, "\n".join(each.wordings[0] for each in own)) for name, own in groups)
    return Reading.of([Document(text, source=name) for name, text in texts], language)


def _texts(documents: Iterable[Document]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for each in documents:
        found[each.source].append(each.text)
    return found
