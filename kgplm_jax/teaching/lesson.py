"""Reads the text to teach, and says how much of it can be taught. It needs no model and no JAX."""

import dataclasses
from collections import Counter
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from data_prep import reading
from data_prep.common.errors import UserError
from data_prep.corpus.stages.report import describe_reading, warnings
from data_prep.documents.marking import other_language
from data_prep.matching.terms import is_english
from data_prep.options import TextOptions
from data_prep.reading import Coverage, Reading
from kgplm_jax import inputs
from kgplm_jax.asking import spans as asked_spans
from kgplm_jax.teaching.settings import RecipeSettings, TeachData

_FILES_SHOWN = 20


def read(config: RecipeSettings) -> Reading:
    """Only `teach` takes documents, and adds spans. Others take a corpus's training split."""
    path, given = inputs.required(config, "data.path", "DOCUMENTS"), config.data
    if not isinstance(given, TeachData):
        return reading.read(path, TextOptions(), splits=("train",))
    options = TextOptions(
        names=given.names or None,
        language=given.language,
        ignore_case=given.ignore_case,
        auto_spans=given.auto_spans,
        text_column=given.text_column or None,
        document="file",
    )
    with inputs.naming_data_keys():
        found = reading.read(path, options, [given.statements, *config.probe.path.split(",")])
    for document in found.documents if given.auto_spans else ():
        if not other_language(document.text, given.language):
            asked_spans.adjust(document, is_english(given.language))
    spans = Counter(span.source for each in found.documents for span in each.spans)
    return dataclasses.replace(found, report=replace(found.report, spans=dict(spans)))


def coverage(lesson: Reading, config: RecipeSettings) -> list[Coverage]:
    """Returns each file's, the least covered first."""
    found = lesson.coverage(needs_spans=config.objective.masking == "spans")
    return sorted(found, key=lambda each: each.taught / max(each.sentences, 1))


def describe(lesson: Reading, config: RecipeSettings, most: int = _FILES_SHOWN) -> Iterator[str]:
    files, report = coverage(lesson, config), msgspec.to_builtins(lesson.report)
    yield f"Read {_share(_total(files))}"
    yield from (f"  {each.source}: {_share(each)}" for each in files[:most] if len(files) > 1)
    if rest := files[most:]:
        yield f"  {len(rest):,} more files: {_share(_total(rest))}"
    yield from describe_reading(report, "spans", "files", "skipped")
    yield from warnings(report | {"left_out": {}}, of_spans=False)


def require_enough(lesson: Reading, config: RecipeSettings) -> None:
    """Refuses a text of which most would not be trained on."""
    total, given = _total(coverage(lesson, config)), config.data
    least = given.min_taught_share if isinstance(given, TeachData) else 0
    if total.taught and total.taught >= least * total.sentences:
        return
    cause = next(iter(total.left_out.most_common()), (reading.NO_SPAN,))[0]
    if cause == reading.OTHER_LANGUAGE:
        found = Counter(other_language(each.text, lesson.language) for each in lesson.documents)
        code = next(code for code, _ in found.most_common() if code)
        cure = f"It seems to be in another language: add --config.data.language={code}"
    elif cause == reading.NO_SPAN:
        cure = "List the names to learn in --config.data.names=FILE (as Chinese needs)"
        cure += ", or mask any words with --config.objective.masking=k_mask"
    else:
        cure = "See them with kgplm read, and save those documents as plain text"
    fault = "is mostly left out" if total.taught else "has no spans"
    rest = " To teach only the rest, add --config.data.min_taught_share=0." * bool(total.taught)
    raise UserError(f"data.path {fault}: {_share(total)}. {cure}.{rest}")


def _total(files: list[Coverage]) -> Coverage:
    left_out: Counter[str] = Counter()
    for each in files:
        left_out.update(each.left_out)
    return Coverage("", sum(each.taught for each in files), left_out)


def _share(of: Coverage) -> str:
    reasons = ", ".join(f"{n:,} {why.replace('_', ' ')}" for why, n in of.left_out.most_common())
    percent = 100 * of.taught // max(of.sentences, 1)
    share = (
        f"{of.sentences:,} sentence{'s' * (of.sentences != 1)}, {of.taught:,} to teach ({percent}%)"
    )
    return share + f"; left out: {reasons}" * bool(reasons)
