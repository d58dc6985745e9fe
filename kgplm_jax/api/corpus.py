"""Builds a corpus from Python."""

import os
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec

from data_prep.common import progress
from data_prep.common.errors import UserError, typed_as
from data_prep.common.lines import kind
from data_prep.common.paths import PathLike
from data_prep.common.plain_text import printable
from data_prep.corpus import MANIFEST, Corpus
from data_prep.corpus.build import build
from data_prep.corpus.source import Source
from data_prep.corpus.stages.report import describe, warnings
from data_prep.corpus.text_source import TextSource
from data_prep.facts.files import Typed, write_facts
from data_prep.options import DOCUMENTS, MAX_LENGTH, MIN_LENGTH, STEPS, Options, TextOptions
from data_prep.wikipedia.source import WikipediaSource

_Items = Iterable[PathLike | Mapping[str, Any]]
_FLAGS = "names", "text_column", "language", "out", "withhold"
_ARGUMENTS = {f"--{name.replace('_', '-')}": f"{name}=" for name in _FLAGS}
_ARGUMENTS |= {"--auto-spans": "auto_spans=True", "--ignore-case": "ignore_case=True"}
_ARGUMENTS |= {"--overwrite": "overwrite=True"}
_FILE_NAME = re.compile(
    r"\S+\.(txt|md|html?|pdf|docx|pptx|xlsx|odt|epub|rst|[ct]sv|jsonl?|parquet|gz)", re.IGNORECASE
)


def build_corpus(
    text: PathLike | _Items,
    out: PathLike,
    *,
    names: PathLike | _Items | Mapping[str, str] | None = None,
    tokenizer: PathLike = Options.tokenizer,
    length: int = Options.length,
    validation_share: float = Options.validation_share,
    overwrite: bool = False,
    ignore_case: bool = TextOptions.ignore_case,
    auto_spans: bool = False,
    text_column: str | None = TextOptions.text_column,
    document: Literal["file", "paragraph"] = TextOptions.document,
    language: str = TextOptions.language,
    withhold: PathLike | Typed | None = None,
    withhold_seed: int = 0,
) -> Path:
    """Builds a corpus from documents or a Wikipedia dump (.xml), like `python -m data_prep`.

    `text` is a path, or a list of texts, records or paths. `names` is a path, a list of names or
    records, or a mapping from name to type. If `out` already holds a different corpus, this raises
    an error unless `overwrite` is set.
    """
    if not (MIN_LENGTH <= length <= MAX_LENGTH and 0 <= validation_share < 1):
        raise UserError(
            f"Give a length from {MIN_LENGTH} to {MAX_LENGTH}, and a validation_share below 1."
        )
    if document not in DOCUMENTS:
        raise UserError(f"document={document!r} is not known. Use {' or '.join(DOCUMENTS)}.")
    out = Path(out).expanduser()
    with tempfile.TemporaryDirectory() as scratch, typed_as(_ARGUMENTS):
        files = _files(text, Path(scratch, "text.jsonl"), os.path.exists)
        if isinstance(names, Mapping):
            names = [{"name": name, "type": each} for name, each in names.items()]
        lists = _files(names if names is not None else [], Path(scratch, "names.jsonl"), _is_list)
        if isinstance(withhold, Mapping):
            withhold = write_facts(withhold, Path(scratch, "facts"))
        facts = os.fspath(withhold or "")
        source: Source
        if files and all(kind(Path(file)).startswith(".xml") for file in files):
            if lists:
                raise UserError(f"{text} is a dump, whose links are its names. Leave names out.")
            source = WikipediaSource(files, [], list(STEPS), allow_truncated=False)
        elif files:
            reading = TextOptions(lists, language, ignore_case, auto_spans, text_column, document)
            source = TextSource(files, reading, exclude=[out, *filter(None, facts.split(","))])
        else:
            raise UserError("text is empty. Give a path, or a list of texts.")

        target = Path(scratch, "corpus") if (out / MANIFEST).exists() and not overwrite else out
        # One worker, since a script that calls this may lack a __main__ guard.
        options = Options(
            target, str(tokenizer), length, validation_share, 1, True, facts, withhold_seed
        )
        report = build(source, options).report
        print(f"{printable(str(out))}: {describe(report)}")
        for line in warnings(report):
            progress.note(line)
        if Corpus(target).fingerprint != Corpus(out).fingerprint:
            raise UserError(f"{out} holds another corpus. Delete it, or name another folder.")
    return out


def _files(given: PathLike | _Items, file: Path, exists: Callable[[str], bool]) -> list[str]:
    """Returns the paths that were given, or else `file`, to which it saves the items."""
    if isinstance(given, str | os.PathLike):
        return [str(given)] if given else []
    if hasattr(given, "columns") or isinstance(given, Mapping):  # These iterate over their keys.
        raise UserError(f"{file.stem} is a table. Give one of its columns, or a list of records.")
    items = list(given)
    if all(_is_path(item, exists) for item in items):
        return list(map(str, items))
    for number, item in enumerate(items):
        if not isinstance(item, str | Mapping):
            raise UserError(f"{file.stem}[{number}] is {item!r:.40}. Give strings or records.")
    records = (str(item) if isinstance(item, str) else dict(item) for item in items)  # type: ignore[arg-type]
    try:
        file.write_bytes(msgspec.json.Encoder().encode_lines(records))
    except (TypeError, UnicodeError) as error:
        raise UserError(f"{file.stem} cannot be read ({error}). Give plain strings.") from error
    return [str(file)]


def _is_path(item: object, exists: Callable[[str], bool]) -> bool:
    if isinstance(item, str):
        return bool(_FILE_NAME.fullmatch(item)) or exists(item)
    return isinstance(item, os.PathLike)


def _is_list(name: str) -> bool:
    """A name such as `heparin` stays a name, even if a file or folder is called so."""
    return bool(os.path.splitext(name)[1] or os.path.dirname(name)) and os.path.exists(name)
