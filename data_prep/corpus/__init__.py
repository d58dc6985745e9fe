"""Defines and reads the corpus format, which docs/corpus.md describes."""

from __future__ import annotations

import contextlib
import copy
import importlib.util
import io
import operator
import os
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np
from etils import epath

from data_prep.common import tokenizer
from data_prep.common.errors import UserError, require_utf8
from data_prep.corpus.halves import Halves
from data_prep.corpus.replacements import Table

FORMAT = 1
SPLITS = ("train", "validation")

MANIFEST = "corpus.json"
REPORT = "report.json"
TABLE = "replacements.npz"
ENTITIES = "entities.json"
HALVES = "withheld.json"
TOKENIZER = "tokenizer"
DOCUMENTS = "documents.jsonl"  # what a `teach` run keeps in place of rows
_PROTO = "tensorflow_datasets.proto"

Vector = Any  # A NumPy array on the host, and a JAX array inside a training step.


class Row(NamedTuple):
    """The fields of a packed row that training uses. Each is int32 of shape [length]."""

    tokens: Vector  # Padding holds the pad id, or 0 if the tokenizer has none.
    segments: Vector  # 1, 2, ... for each article's piece; 0 is padding.
    span_ids: Vector  # For each token its span's number, or -1.
    span_entities: Vector  # By span number; -1 beyond the last span.
    span_classes: Vector  # By span number; -1 also if no other entity is in its class.


# The features of a stored row. The last two are by span number, and index the manifest's lists.
FEATURES = (*Row._fields, "span_types", "span_sources")
Record = dict[str, np.ndarray]


class Manifest(msgspec.Struct):
    """The content of corpus.json. It is written last, so a corpus that has it is complete."""

    format_version: int
    length: int
    fingerprint: str
    tokenizer_fingerprint: str
    rows: dict[str, int]
    frame: tuple[list[int], list[int]]  # The special tokens before and after each piece.
    types: list[str]
    sources: list[str]
    files: dict[str, int]  # Sizes in bytes, used to detect an incomplete copy.


class SkippedFile(msgspec.Struct):
    file: str
    reason: str
    cure: str


class NameCounts(msgspec.Struct):
    """The names and aliases of a user's list."""

    listed: int = 0
    found: int = 0
    never_found: list[str] = []  # A very long list is cut.
    skipped: dict[str, int] = {}  # Rows of the list, by reason.


class BuildReport(msgspec.Struct):
    """The part of report.json that says what was read."""

    articles: int = 0
    tokens: int = 0
    spans: dict[str, int] = {}  # By source.
    skipped: dict[str, int] = {}  # Pages or rows, by reason.
    dropped_spans: dict[str, int] = {}  # By reason.
    left_out: dict[str, dict[str, int]] = {}  # Sentences, by file and then by reason.
    files: dict[str, int] = {}  # The files that gave text, by format.
    skipped_files: list[SkippedFile] = []
    text_columns: dict[str, int] = {}  # For each column that was read, its number of files.
    names: NameCounts = msgspec.field(default_factory=NameCounts)


class Corpus:
    """A corpus in a folder or a bucket (`gs://`). Opening it reads the manifest only."""

    def __init__(self, path: str | os.PathLike[str]):
        self.path = _find(epath.Path(path).expanduser())
        require_utf8(self.path, "corpus")
        self.manifest = _read_manifest(self.path)
        self.ignored: list[int] = []
        self.length = self.manifest.length
        self.fingerprint = self.manifest.fingerprint
        self.tokenizer_fingerprint = self.manifest.tokenizer_fingerprint
        for name, size in self.manifest.files.items():
            file = self.path / name
            if not file.exists() or file.stat().length != size:
                raise _damaged(self.path, f"{name} is missing or has the wrong size")

    def ignoring(self, types: Iterable[str]) -> Corpus:
        """Returns a view whose rows lack the spans of these types."""
        view = copy.copy(self)
        view.ignored = [n for n, name in enumerate(self.manifest.types) if name in types]
        return view

    def rows(self, split: str) -> Rows:
        if split not in SPLITS:
            raise UserError(f"{self.path} has no split {split!r}; use {' or '.join(SPLITS)}")
        return Rows(self, split)

    def tokenizer(self) -> Any:
        with tempfile.TemporaryDirectory() as local:  # transformers cannot read a bucket
            for file in (self.path / TOKENIZER).iterdir():
                file.copy(epath.Path(local, file.name))
            return tokenizer.load(local)

    def table(self) -> Table:
        try:
            with np.load(io.BytesIO((self.path / TABLE).read_bytes())) as arrays:
                return Table(*(arrays[field] for field in Table._fields))
        except (zipfile.BadZipFile, ValueError) as error:
            raise _damaged(self.path, f"{TABLE} cannot be read") from error

    def report(self) -> BuildReport | None:
        """Returns None if the corpus was copied without its report, which is optional."""
        if not (self.path / REPORT).exists():
            return None
        try:
            return msgspec.json.decode((self.path / REPORT).read_bytes(), type=BuildReport)
        except msgspec.DecodeError as error:
            raise _damaged(self.path, f"{REPORT} cannot be read") from error

    def halves(self) -> Halves | None:
        """Returns None unless the corpus was built with `--withhold`."""
        if HALVES not in self.manifest.files:
            return None
        try:
            return msgspec.json.decode((self.path / HALVES).read_bytes(), type=Halves)
        except msgspec.DecodeError as error:
            raise _damaged(self.path, f"{HALVES} cannot be read") from error

    def entities(self) -> list[str]:
        """Returns the entity names, indexed by entity id."""
        try:
            return msgspec.json.decode((self.path / ENTITIES).read_bytes(), type=list[str])
        except msgspec.DecodeError as error:
            raise _damaged(self.path, f"{ENTITIES} cannot be read") from error


class Rows:
    """Random access to a split. It may be shared by threads, and pickled."""

    def __init__(self, corpus: Corpus, split: str):
        self._corpus = corpus
        self._split = split
        if len(self):
            with self._reading(f"the {split} split"):
                builder = import_tfds().builder_from_directory(corpus.path)
                # TFDS's own decoding would take four times as long as reading a row.
                self._source = builder.as_data_source(split=split).data_source
                self._parse = importlib.import_module(_PROTO).tf_example_pb2.Example.FromString

    def __len__(self) -> int:
        return self._corpus.manifest.rows[self._split]

    def __getitem__(self, index: int) -> Row:
        record = self.record(index)
        row = Row(*(record[field] for field in Row._fields))
        if not self._corpus.ignored:
            return row
        is_ignored = np.isin(record["span_types"], self._corpus.ignored)
        return row._replace(span_ids=np.where(is_ignored[row.span_ids], -1, row.span_ids))

    def __iter__(self) -> Iterator[Row]:
        return (self[index] for index in range(len(self)))

    def __reduce__(self) -> tuple[type[Rows], tuple[Corpus, str]]:
        return Rows, (self._corpus, self._split)

    def record(self, index: int) -> Record:
        """Returns a row with all of FEATURES."""
        index = range(len(self))[operator.index(index)]
        with self._reading(f"row {index} of {self._split}"):
            stored = self._parse(self._source[index]).features.feature
            return {x: np.frombuffer(stored[x].bytes_list.value[0], "<i4") for x in FEATURES}

    @contextlib.contextmanager
    def _reading(self, what: str) -> Iterator[None]:
        try:
            yield
        except (RuntimeError, ValueError, IndexError) as error:
            cause = f"{what} cannot be read"
            if "://" in str(self._corpus.path):
                raise UserError(f"{self._corpus.path}: {cause} ({error}); try again") from error
            raise _damaged(self._corpus.path, cause) from error


def require_array_record() -> None:
    if not importlib.util.find_spec("array_record"):
        cure = "use WSL, or give the documents themselves to `teach`"
        raise UserError(f"A corpus needs the package array-record, which Windows lacks; {cure}")


def import_tfds() -> Any:
    """Imports TFDS, which takes seconds.

    Never call it from a background thread. TFDS replaces `__import__` for the whole process while
    it loads, and whatever another thread imports in that time is a placeholder.
    """
    require_array_record()
    import tensorflow_datasets as tfds

    return tfds


def _find(path: epath.Path) -> epath.Path:
    """Returns the path itself, or the only match if it is a glob."""
    wild = [index for index, part in enumerate(path.parts) if set(part) & set("*?[")]
    if not wild or path.exists():
        return path
    pattern = "/".join(path.parts[wild[0] :]).replace("**", "*")
    matches = list(epath.Path(*path.parts[: wild[0]]).glob(pattern))
    if len(matches) > 1:
        raise UserError(f"{path} matches {len(matches)} paths; name one corpus")
    return matches[0] if matches else path


def _read_manifest(folder: epath.Path) -> Manifest:
    try:
        found = (folder / MANIFEST).exists()
    except Exception as error:  # Bucket clients raise many exception types when access is denied.
        raise UserError(f"{folder} cannot be read ({error}); check your access to it") from error
    if not found:
        fault = f"is not a corpus (no {MANIFEST})" if folder.exists() else "does not exist"
        raise UserError(f"{folder} {fault}; give a folder built by `python -m data_prep`")
    try:
        fields = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=dict)
        version = msgspec.convert(fields.get("format_version"), int)
        if version > FORMAT:
            raise UserError(
                f"{folder} has corpus format {version}, newer than this version's {FORMAT}; "
                "upgrade kgplm-jax or build the corpus again"
            )
        return msgspec.convert(fields, Manifest)
    except msgspec.DecodeError as error:
        raise _damaged(folder, f"{MANIFEST}: {error}") from error


def _damaged(folder: epath.Path, cause: str) -> UserError:
    return UserError(f"the corpus {folder} is damaged ({cause}); copy or build it again")
