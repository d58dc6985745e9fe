"""Finds the lesson that a model was taught, and joins it with a new one. Does not import JAX."""

import itertools
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from data_prep import reading
from data_prep.common.errors import UserError
from data_prep.documents.document import Document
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
    first_model: str  # where the first lesson started, if only the MLPs have changed since


class Joined(NamedTuple):
    documents: list[Document]
    statements: list[Statement]
    replaced: list[str]  # the documents of which there is a new version
    corrections: list[comparing.Pair]  # the old wording, and the new


def find(config: TeachSettings, source: Pretrained) -> Earlier | None:
    """Returns None if the model was not taught, or if its lesson is not wanted."""
    if not (config.earlier.rehearse and config.passages.split):
        return None
    given, export = Path(config.earlier.path).expanduser(), Path(source.name)
    run = (given.parent if given.is_file() else given) if config.earlier.path else None
    if not run and export.is_dir() and export.resolve().name == "export":
        run = export.resolve().parent
    stored = _settings(run) if run else {}
    file = given if given.is_file() else run and run / files.FILE
    is_finished = run and (run / "results.json").exists()
    is_taught = is_finished and stored.get("job") == "teach" and stored.get("passages.split")
    if not (config.earlier.path or is_taught or source.file(names.FILE)):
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
        listed, auto_spans = names.read(source).names, bool(stored.get("data.auto_spans", True))
        statements = files.marked(records, made, lesson, auto_spans, () if made else listed)
    elif corpus and reading.is_corpus(str(corpus)):  # a run from before there were statements
        lesson = reading.read(str(corpus), TextOptions(language=language))
        lesson.documents[:] = [replace(each, source="") for each in lesson.documents]
        statements = making.by_rule(lesson)
    else:
        raise UserError(
            f"{source.name} was taught a lesson, which it would forget, and there is no "
            f"{file or files.FILE}. Give that run or its statements as "
            "--config.earlier.path=RUN, or go on without them with --config.earlier.rehearse=false."
        )
    first = stored.get("earlier.model") or stored.get("model.name", "")
    is_comparable = stored.get("retention.trainable") == "mlp" == config.retention.trainable
    return Earlier(lesson.documents, statements, str(first) * is_comparable)


def joined(
    earlier: Earlier, documents: list[Document], statements: Sequence[Statement], is_given: bool
) -> Joined:
    """A document with an earlier one's path replaces it, unless their text is the same.

    Then its earlier statements stay, since the user may have corrected them. If `is_given`, the new
    statements come from a file or a writer, and they always replace the earlier ones.
    """
    old, new = _texts(earlier.documents), _texts(documents)
    known = {each.document for each in earlier.statements} | old.keys()
    same = {name for name in new if old.get(name) == new[name] and not is_given}
    replaced = sorted(new.keys() & known - same - {""})
    gone = set(replaced)
    kept = [x._replace(status="kept") for x in earlier.statements if x.document not in gone]
    before = [each for each in earlier.statements if each.document in gone]
    fresh = [each for each in statements if each.document not in same]
    taught = {text_of(wording) for each in kept for wording in each.wordings}
    fresh = [x for x in fresh if not taught.issuperset(map(text_of, x.wordings))]
    fresh, corrections = comparing.with_status(fresh, before)
    rest = [each for each in earlier.documents if each.source not in gone | same]
    changed = [name for name in replaced if old.get(name) != new[name]]
    return Joined(rest + documents, kept + fresh, changed, corrections)


def as_earlier(paths: dict[str, str], earlier: Earlier) -> dict[str, str]:
    """A file that is given alone gets the path that it had within the earlier lesson's folder."""
    known = {each.source for each in earlier.documents if "/" in each.source}

    def name(source: str) -> str:
        parts = Path(os.path.abspath(source)).parts
        endings = ("/".join(parts[-n:]) for n in range(len(parts), 1, -1))
        return next((each for each in endings if each in known), paths[source])

    return {source: name(source) for source in paths}


def _settings(run: Path) -> dict[str, object]:
    try:
        return flatten(json.loads((run / "config.json").read_bytes()))
    except (OSError, ValueError, AttributeError):  # it is no run's folder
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
