"""Builds a corpus from documents inside another command, which may be run again."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import astuple, replace

from data_prep import corpus
from data_prep.build import build
from data_prep.common import progress
from data_prep.common.errors import UserError
from data_prep.common.lines import kind
from data_prep.common.paths import PathLike
from data_prep.options import Options, TextOptions
from data_prep.sources.text.source import TextSource
from data_prep.stages.report import describe, warnings


def corpus_from_documents(
    patterns: Sequence[PathLike],
    options: Options,
    reading: TextOptions,
    exclude: Iterable[PathLike] = (),
) -> corpus.Corpus:
    """Returns the corpus in `options.out`, and first builds it unless it has the same inputs.

    `exclude` has files and folders that are not documents, though they may lie among them.
    """
    source = TextSource(patterns, reading, [options.out, *exclude])
    inputs = _fingerprint(source, options, reading)
    if (options.out / corpus.MANIFEST).exists():
        report = (existing := corpus.Corpus(options.out)).report()
        if report and report.inputs_fingerprint == inputs:
            return existing
        if not options.overwrite:
            raise UserError(
                f"{options.out} was built from other documents, names or settings; "
                "restore them, or use another folder"
            )
    figures = build(source, options, {"inputs_fingerprint": inputs}).report
    for line in (*f"Read {describe(figures)}".splitlines(), *warnings(figures)):
        progress.note(line)
    return corpus.Corpus(options.out)


def _fingerprint(source: TextSource, options: Options, reading: TextOptions) -> str:
    """Hashes the files' contents, so that moving or touching them changes nothing."""
    settings = options.tokenizer, options.length, options.validation_share, len(source.lists)
    digest = hashlib.sha256(repr((settings, astuple(replace(reading, names=None)))).encode())
    for path in (*source.lists, *source.files):
        digest.update(ascii(kind(path)).encode())
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
