"""Finds the passages that best match a text, by BM25. The index is cached by the files' content."""

import functools
import hashlib
import logging
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from data_prep import reading
from data_prep.common import cache, paths, progress
from data_prep.common.errors import UserError, typed_as
from data_prep.common.files import atomic_folder
from data_prep.corpus.stages.report import warnings
from data_prep.documents import finding
from data_prep.matching.keywords import keywords
from data_prep.options import TextOptions
from data_prep.reading import Reading
from kgplm_jax.asking import passages
from kgplm_jax.asking.passages import Passage
from kgplm_jax.workdir import taught

_VERSION = 2  # increase it when a reader of documents, the passages or the keywords change
_FILE = "passages.msgpack"
_Cached = tuple[list[Passage], list[str]]  # with the warnings about the files


class Documents:
    """`path` is documents, a corpus or a `teach` run. `exclude` has files that are no documents."""

    def __init__(self, path: str, language: str = "en", exclude: Iterable[str] = ()) -> None:
        self.language, self._exclude = language, list(filter(None, exclude))
        taught.require_finished(run := Path(path).expanduser())
        kept = run / "corpus"
        is_run = reading.is_stored(kept) or (
            (run / "export").is_dir() and reading.is_corpus(str(kept))
        )
        self.path, self.run = str(kept) if is_run else path, run if is_run else None

    def read(self, names: str = "", auto_spans: bool = False) -> Reading:
        options = TextOptions(names or None, self.language, False, auto_spans, None, "file")
        with typed_as({"--text-column": "the heading `text`"}):
            return reading.read(self.path, options, self._exclude)

    def files(self) -> tuple[list[Path], list[Path]]:
        """Returns the local files that are read, and those that are skipped for their endings."""
        if "://" in self.path:
            return [], []
        if reading.is_corpus(self.path) or self.run:
            return sorted(x for x in Path(self.path).expanduser().iterdir() if x.is_file()), []
        found, others = paths.search(self._exclude, ())
        return finding.select([self.path], [*found, *others])[:2]

    def fingerprint(self) -> str:
        if "://" in self.path:
            return hashlib.sha256(msgspec.json.encode(self.read().documents)).hexdigest()
        content = [(paths.shown(file), _digest(file)) for file in self.files()[0]]
        return hashlib.sha256(repr((_VERSION, self.language, content)).encode()).hexdigest()


class Index:
    def __init__(self, documents: Documents) -> None:
        self.documents, self.fingerprint = documents, documents.fingerprint()
        key = repr((self.fingerprint, documents.files()[1]))  # the warnings name those files
        self._folder = cache.folder() / "indexes" / hashlib.sha256(key.encode()).hexdigest()[:32]
        if (self._folder / _FILE).exists():
            content = (self._folder / _FILE).read_bytes()
            self.passages, self._warnings = msgspec.msgpack.decode(content, type=_Cached)
        else:
            text = documents.read()
            self.passages = [x for each in text.documents for x in passages.of(each, text.language)]
            self._warnings = list(warnings(msgspec.to_builtins(text.report), of_spans=False))
        for line in self._warnings:
            progress.note(line)
        if not any(keywords(each.text) for each in self.passages):
            raise UserError(f"{documents.path} has no sentence to search. Give documents.")

    def is_outdated(self) -> bool:
        return self.documents.fingerprint() != self.fingerprint

    def search(self, text: str, count: int) -> list[Passage]:
        """Returns the best first."""
        if not (words := keywords(text)):
            return []
        scores = self._finder.get_scores(words)
        best = np.argsort(-scores, kind="stable")[:count]
        return [self.passages[n] for n in best if scores[n] > 0]

    def note_changes(self, cited: Sequence[Passage]) -> None:
        """A run answers from the text that it was taught. This warns if a file now differs."""
        if not (run := self.documents.run):
            return
        files, column = taught.read(run / "corpus/files.json"), "data.text_column"
        options = TextOptions(
            text_column=taught.settings_of(run).get(column) or None, document="file"
        )
        for name in dict.fromkeys(each.file for each in cited if each.file in files):
            try:
                now = [each.text for each in reading.read(files[name], options).documents]
                change = "has changed" * (now != self._taught.get(name))
            except UserError:
                change = "was moved, deleted or damaged"
            if change:
                cure = "To ask the files as they are now, give their folder in place of the run"
                progress.note(f"warning: {files[name]} {change} since it was taught. {cure}.")

    @functools.cached_property
    def _taught(self) -> dict[str, list[str]]:
        texts: dict[str, list[str]] = {}
        for each in self.documents.read().documents:
            texts.setdefault(each.source, []).append(each.text)
        return texts

    @functools.cached_property
    def _finder(self) -> Any:
        import bm25s  # here, because importing it starts JAX's backend

        logging.getLogger("bm25s").setLevel(logging.WARNING)  # it sets itself to DEBUG
        if (self._folder / _FILE).exists():
            return bm25s.BM25.load(self._folder, mmap=True, show_progress=False)
        finder = bm25s.BM25()
        finder.index([keywords(each.text) for each in self.passages], show_progress=False)
        self._folder.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with atomic_folder(self._folder, f"{uuid.uuid4().hex}.partial") as partial:
            finder.save(partial, show_progress=False)
            (partial / _FILE).write_bytes(msgspec.msgpack.encode((self.passages, self._warnings)))
        return finder


def _digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
