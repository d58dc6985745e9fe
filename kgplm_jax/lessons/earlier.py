"""Reads the lesson that a model was taught before, from its run."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from data_prep import reading
from data_prep.common.errors import UserError
from data_prep.documents.document import Document
from data_prep.options import TextOptions
from data_prep.reading import Reading
from kgplm_jax.lessons import files, sentences
from kgplm_jax.lessons.settings import LessonSettings
from kgplm_jax.lessons.statement import Statement
from kgplm_jax.workdir import migrations, taught

FILES = "files.json"  # in a run's corpus/


class Earlier(NamedTuple):
    documents: list[Document]  # each source is a path within its lesson's `data.path`
    statements: list[Statement]
    files: dict[str, str]  # the absolute path of each source, where that is known
    first_model: str  # where the first lesson started, if only the MLPs have changed since

    def renamed(self, names: Mapping[str, str]) -> "Earlier":
        return self._replace(
            documents=[replace(x, source=names.get(x.source, x.source)) for x in self.documents],
            statements=[
                x._replace(document=names.get(x.document, x.document)) for x in self.statements
            ],
            files={names.get(name, name): file for name, file in self.files.items()},
        )


def find(config: LessonSettings) -> Earlier | None:
    """Returns None if no run is beside the model or given, or if its lesson is not wanted."""
    if not config.earlier.rehearse:
        return None
    given = Path(config.earlier.path).expanduser() if config.earlier.path else None
    run = (
        (given.parent if given.is_file() else given) if given else taught.run_of(config.model.name)
    )
    if not run:
        return None
    stored, file = taught.settings_of(run), given if given and given.is_file() else run / files.FILE
    if file != given:
        taught.require_finished(run)
    corpus = run / "corpus" if stored.get("passages.split") else run
    options = TextOptions(language=str(stored.get("data.language", config.data.language)))
    is_kept = reading.is_stored(corpus) or (reading.is_corpus(str(corpus)) and not file.is_file())
    text = reading.read(str(corpus), options) if is_kept else None
    if file.is_file():
        is_older = migrations.has_older_recipe(stored) and file.name == files.FILE
        auto_spans = bool(stored.get("data.auto_spans", True))
        documents, statements = _of_records(files.read(file), text, options, auto_spans, is_older)
    elif text:  # a run from before there were statements
        documents = [
            replace(x, source=f"earlier lesson/{n}") for n, x in enumerate(text.documents, 1)
        ]
        statements = sentences.statements(Reading.of(documents, text.language), None).statements
    elif given or (run / "results.json").exists():
        raise not_found(config.model.name, file)
    else:  # an older run, which was exported before it had kept anything
        return None
    first = stored.get("earlier.model") or stored.get("model.name", "")
    is_comparable = stored.get("retention.trainable") == "mlp" == config.retention.trainable
    return Earlier(documents, statements, taught.read(corpus / FILES), str(first) * is_comparable)


def not_found(model: str, file: object = files.FILE) -> UserError:
    return UserError(
        f"{model} was taught a lesson, which it would forget, and there is no {file}. Give that "
        "run or its statements as --config.earlier.path=RUN, or go on without them with "
        "--config.earlier.rehearse=false."
    )


def texts_by_source(documents: Iterable[Document]) -> dict[str, str]:
    """A file of records holds several documents."""
    found = defaultdict(list)
    for each in documents:
        found[each.source].append(each.text)
    return {source: "\n".join(own) for source, own in found.items()}


def _of_records(
    records: list[files.Record],
    text: Reading | None,
    options: TextOptions,
    auto_spans: bool,
    is_older: bool,
) -> tuple[list[Document], list[Statement]]:
    """The user may have corrected the records, or deleted all those of a document."""
    if not text:  # statements that come without their documents stand in for them
        groups = itertools.groupby(records, lambda each: each.document)
        documents = [
            Document("\n".join(x.wordings[0] for x in own), [], name) for name, own in groups
        ]
        return documents, files.marked(records, [], Reading.of(documents, options.language), True)
    made = sentences.statements(text, None).statements
    removed = {each.document for each in made} - {each.document for each in records}
    documents, remade = [each for each in text.documents if each.source not in removed], []
    if is_older:
        records = migrations.without_patterns(records, documents)
        remade = [each for each in made if each.document not in removed]
    return documents, remade + files.marked(records, made, text, auto_spans)
