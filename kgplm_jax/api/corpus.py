"""Builds a corpus from Python."""

import tempfile
from pathlib import Path

from data_prep.build import build
from data_prep.common.errors import UserError
from data_prep.common.lines import kind
from data_prep.common.paths import PathLike
from data_prep.corpus import MANIFEST, Corpus
from data_prep.options import MAX_LENGTH, MIN_LENGTH, STEPS, Options
from data_prep.sources.protocol import Source
from data_prep.sources.text.source import TextSource
from data_prep.sources.wikipedia.source import WikipediaSource
from data_prep.stages.report import describe


def build_corpus(
    text: PathLike,
    out: PathLike,
    *,
    names: PathLike | None = None,
    tokenizer: PathLike = Options.tokenizer,
    length: int = Options.length,
    validation_share: float = Options.validation_share,
    overwrite: bool = False,
) -> Path:
    """Builds a corpus from text or a Wikipedia dump (.xml), like `python -m data_prep`.

    If `out` already holds a different corpus, this raises an error unless `overwrite` is set.
    """
    is_dump = kind(Path(text)).startswith(".xml")
    if names and is_dump:
        raise UserError(f"{text} is a dump, whose links are its names. Leave names out.")
    if not (MIN_LENGTH <= length <= MAX_LENGTH and 0 <= validation_share < 1):
        raise UserError(
            f"Give a length from {MIN_LENGTH} to {MAX_LENGTH}, and a validation_share below 1."
        )
    source: Source = (
        WikipediaSource([str(text)], [], list(STEPS), allow_truncated=False)
        if is_dump
        else TextSource([str(text)], str(names) if names else None, "en")
    )
    out = Path(out).expanduser()
    with tempfile.TemporaryDirectory() as scratch:
        target = Path(scratch) if (out / MANIFEST).exists() and not overwrite else out
        # One worker, since a script that calls this may lack a __main__ guard.
        options = Options(target, str(tokenizer), length, validation_share, 1, overwrite=True)
        print(f"{out}: {describe(build(source, options).report)}")
        if Corpus(target).fingerprint != Corpus(out).fingerprint:
            raise UserError(f"{out} holds another corpus. Delete it, or name another folder.")
    return out
