"""A `Lesson` is all that `teach` trains on and asks. `kgplm read` prints the same value.

documents -> statements -> joined with earlier lessons -> questions -> quiz -> Lesson
"""

import dataclasses
import functools
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from data_prep import reading
from data_prep.common import progress
from data_prep.common.errors import UserError
from data_prep.common.files import atomic_folder, write_json
from data_prep.common.plain_text import encodable
from data_prep.corpus import DOCUMENTS, SPLITS, BuildReport
from data_prep.documents.document import Document
from data_prep.documents.marking import other_language
from data_prep.facts.fact import Facts
from data_prep.matching import asked_spans
from data_prep.matching.terms import is_english
from data_prep.options import TextOptions
from data_prep.reading import Reading
from kgplm_jax import inputs
from kgplm_jax.lessons import (
    coverage,
    earlier,
    files,
    joining,
    questions,
    quiz,
    rewording,
    sentences,
)
from kgplm_jax.lessons.files import Written
from kgplm_jax.lessons.replies import Replies
from kgplm_jax.lessons.settings import LessonSettings
from kgplm_jax.lessons.statement import Statement, spans_of

_WORDINGS = {False: 4, True: 8}  # of each question, by whether the effort is thorough


@dataclasses.dataclass(frozen=True)
class Lesson:
    statements: Sequence[Statement]  # also those of earlier lessons
    trained: Sequence[Statement]  # the same, without the wordings that the quiz holds out
    held_out: Facts | None
    documents: Sequence[Document]  # also those of earlier lessons
    files: Mapping[str, str]  # the absolute path of each document, where that is known
    read: BuildReport
    covered: Sequence[coverage.Coverage]
    left_out: Sequence[sentences.LeftOut]
    refusal: UserError | None  # set if too little of the text can be taught
    written: Written | None
    replies: dict[str, Any]  # of the writer and its checks
    changes: joining.Changes | None  # None for a first lesson
    first_model: str  # see `Earlier`

    @functools.cached_property
    def names(self) -> list[str]:
        """The text of every span, and every answer, the commonest first."""
        wordings = ((each.answer, own) for each in self.statements for own in each.wordings)
        spans = (answer or x.text for answer, own in wordings for x in spans_of(own))
        return [name for name, _ in Counter(spans).most_common()]

    def describe(self, most_files: int = coverage.FILES_SHOWN) -> Iterator[str]:
        yield from coverage.describe(self.covered, self.read, most_files)
        given = (each for each in self.statements if each.is_paraphrased)
        if bare := sum(not any(map(spans_of, each.wordings)) for each in given):
            cure = "List the words to learn in data.names"
            yield f"warning: {bare:,} given statements have no name, number or term. {cure}."
        if self.written:
            yield str(self.written)
        if self.changes:
            yield from self.changes.describe(self.statements)

    def save_documents(self, folder: Path) -> None:
        with atomic_folder(folder) as partial:
            (partial / DOCUMENTS).write_bytes(msgspec.json.Encoder().encode_lines(self.documents))
            write_json(partial / earlier.FILES, self.files)


def make(config: LessonSettings, kept: Mapping[str, Any] | None = None) -> Lesson:
    """`kept` are the writer's replies, from an earlier attempt at the same run."""
    data, before, text = config.data, earlier.find(config), read(config)
    names = files.document_names(text, data.path)
    made = sentences.statements(text, names, config.needs_spans)
    covered = coverage.of(made)
    refusal = coverage.refusal(covered, text, data.min_taught_share)

    given = (
        files.read(Path(data.statements).expanduser(), names.values()) if data.statements else []
    )
    replaced = {each.document for each in given}
    written, replies = None, Replies(kept or {})
    if config.writer.url and not refusal:
        written = rewording.write(text, names, config.writer, replies)
        given = [*written.records, *given]
    own = files.marked(given, made.statements, text, data.auto_spans) if given else []
    whole = joining.Joined(
        [replace(each, source=names[each.source]) for each in text.documents],
        own + [each for each in made.statements if each.document not in replaced],
        {name: encodable(os.path.abspath(x)) for x, name in names.items() if text.files},
    )
    if before:
        whole = joining.joined(before, whole, {each.document for each in given})
    if config.writer.name and not (config.writer.url or refusal):
        written, statements = _with_questions(whole.statements, text, config, replies)
        whole = whole._replace(statements=statements)

    held_out, trained = None, whole.statements
    if config.probe.quiz and (before or not config.probe.path):
        held_out, trained = quiz.make(whole.statements, config.seed)
    return Lesson(
        statements=whole.statements,
        trained=trained,
        held_out=held_out,
        documents=whole.documents,
        files=whole.files,
        read=text.report,
        covered=covered,
        left_out=[each for each in made.left_out if each.document not in replaced],
        refusal=refusal,
        written=written,
        replies=replies.used,
        changes=whole.changes,
        first_model=before.first_model if before else "",
    )


def _with_questions(
    statements: list[Statement], text: Reading, config: LessonSettings, replies: Replies
) -> tuple[Written | None, list[Statement]]:
    """Adds questions on the sentences of each document that has no other wordings yet."""
    reworded = {each.document for each in statements if each.is_paraphrased}
    own = [x for x in statements if x.document not in reworded and x.context is not None]
    if own and not is_english(config.data.language):
        progress.note("The writer knows only English, so the sentences are taught as they are.")
    elif own:
        count = _WORDINGS[config.is_thorough]
        if found := questions.write(own, config.writer, count, replies):
            written, sources = found
            marked = files.marked(written.records, own, text, config.data.auto_spans)
            after = defaultdict(list)
            for source, each in zip(sources, marked, strict=True):
                after[source].append(each._replace(status=source.status))
            return written, [x for each in statements for x in (each, *after.pop(each, ()))]
    return None, statements


def read(config: LessonSettings) -> Reading:
    """Returns the documents, with their spans."""
    path, data = inputs.required(config, "data.path", "DOCUMENTS"), config.data
    options = TextOptions(
        names=data.names or None,
        language=data.language,
        ignore_case=data.ignore_case,
        auto_spans=data.auto_spans,
        text_column=data.text_column or None,
        document="file",
    )
    others = [data.statements, *config.probe.path.split(",")]
    found = reading.read(path, options, others, ("train",) if data.validate else SPLITS)
    for document in found.documents if data.auto_spans else ():
        if not other_language(document.text, data.language):
            asked_spans.adjust(document, is_english(data.language))
    spans = Counter(span.source for each in found.documents for span in each.spans)
    return dataclasses.replace(found, report=replace(found.report, spans=dict(spans)))
