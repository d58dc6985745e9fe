"""Tokenizes a file of questions once, on all cores, and caches it as two Arrow tables.

The tables are memory-mapped. They store each context once, whatever the window length is.
"""

import hashlib
import itertools
import shutil
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from data_prep.common import cache, paths, tokenizer
from data_prep.common.errors import UserError
from data_prep.common.files import atomic_folder
from data_prep.tables import json_records
from data_prep.tables.table import GRIDS
from kgplm_jax import splits
from kgplm_jax.qa.files import Context, QuestionFile

_KINDS = splits.Kinds(json_records.ENDINGS, (*GRIDS, ".parquet"))
_VERSION = 4  # of the cache format; increase it when reading or tokenizing changes
_BATCH_PASSAGES = 256
_HALVING_SEED = b"42"  # fixed, so that all runs report on the same half of a dev set

_INTS = pa.list_(pa.int32())
_PASSAGES = pa.schema(
    {"context": pa.large_string(), "tokens": _INTS, "starts": _INTS, "ends": _INTS}
)
_QUESTIONS = pa.schema(
    {
        "id": pa.string(),
        "answers": pa.list_(pa.string()),
        "tokens": _INTS,
        "size": pa.int32(),
        "passage": pa.int32(),
        "passage_size": pa.int32(),
        "first": pa.int32(),  # the answer's first and last token; -1 if it is not located
        "last": pa.int32(),
        "has_answer": pa.bool_(),
        "unanswerable": pa.bool_(),
        "selects": pa.bool_(),  # True in the half of a dev set that selects the best weights
    }
)


class Notes(msgspec.Struct):
    has_answers: bool = False
    has_unanswerable: bool = False
    faults: dict[str, int] = {}


@dataclass(frozen=True)
class QuestionSet:
    name: str
    passages: pa.Table
    questions: pa.Table
    notes: Notes = field(default_factory=Notes)
    fingerprint: str = ""

    @classmethod
    def in_memory(cls, passages: Iterable[Context], pretrained_tokenizer: Any) -> "QuestionSet":
        batches = _tokenized(passages, tokenizer.for_plain_text(pretrained_tokenizer))
        return cls("", *map(pa.Table.from_batches, zip(*batches, strict=True)))

    def __len__(self) -> int:
        return len(self.questions)

    def column(self, name: str) -> np.ndarray:
        """Returns a column of the questions table, with one value per question."""
        return self.questions[name].to_numpy()

    @property
    def unanswerable(self) -> np.ndarray:
        """Marks the questions that are known to have no answer. A file without answers has none."""
        return self.column("unanswerable") & self.notes.has_answers

    @property
    def is_empty(self) -> np.ndarray:
        """Marks blank contexts and blank questions. A file may leave all its questions blank."""
        sizes = self.column("size")
        return ((sizes == 0) & sizes.any()) | (self.column("passage_size") == 0)

    @property
    def faults(self) -> dict[str, int]:
        """The number of faulty questions, by reason."""
        empty, has_answer = self.is_empty, self.column("has_answer")
        has_context = self.column("passage_size") > 0
        counts = {
            "empty context": ~has_context,
            "empty question": empty & has_context,
            "answer not located": has_answer & ~empty & (self.column("first") < 0),
            "no answer given": ~has_answer & ~empty & ~self.unanswerable & self.notes.has_answers,
        }
        found = {reason: int(faulty.sum()) for reason, faulty in counts.items() if faulty.any()}
        return self.notes.faults | found


def read_sets(
    pattern: str, pretrained_tokenizer: Any, training_path: str = ""
) -> list[QuestionSet]:
    """Returns a set to score for each file of `pattern`, named after the file."""
    return _sets(splits.for_scoring(pattern, _KINDS, training_path), pretrained_tokenizer)


def read_training(
    pattern: str, pretrained_tokenizer: Any, scoring_path: str = ""
) -> list[QuestionSet]:
    return _sets(splits.for_training(pattern, _KINDS, scoring_path), pretrained_tokenizer)


def _sets(files: list[Path], pretrained_tokenizer: Any) -> list[QuestionSet]:
    backend = tokenizer.for_plain_text(pretrained_tokenizer)
    return [_cached(file, name, backend) for name, file in paths.named(files).items()]


def fingerprint(sets: list[QuestionSet]) -> str:
    return hashlib.sha256("".join(each.fingerprint for each in sets).encode()).hexdigest()


def _cached(file: Path, name: str, backend: Any) -> QuestionSet:
    with file.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    key = hashlib.sha256(f"{_VERSION} {digest} {backend.to_str()}".encode()).hexdigest()
    folder = cache.folder() / "questions" / key[:32]
    if not folder.exists():
        _build(QuestionFile(file), backend, folder)
    try:
        notes = msgspec.json.decode((folder / "notes.json").read_bytes(), type=Notes)
        passages, questions = (
            pa.ipc.open_file(pa.memory_map(str(folder / table))).read_all()
            for table in ("passages.arrow", "questions.arrow")
        )
    except (OSError, pa.ArrowInvalid, msgspec.DecodeError) as error:
        shutil.rmtree(folder, ignore_errors=True)
        raise UserError(f"The cache of {file} was damaged. Run the command again.") from error
    return QuestionSet(name, passages, questions, notes, digest)


def _build(file: QuestionFile, backend: Any, folder: Path) -> None:
    with atomic_folder(folder, f"{uuid.uuid4().hex}.partial") as stage:
        with (
            pa.ipc.new_file(str(stage / "passages.arrow"), _PASSAGES) as passages,
            pa.ipc.new_file(str(stage / "questions.arrow"), _QUESTIONS) as questions,
        ):
            for passage_batch, question_batch in _tokenized(file, backend):
                passages.write(passage_batch)
                questions.write(question_batch)
        notes = Notes(file.has_answers, file.has_unanswerable, file.faults)
        (stage / "notes.json").write_bytes(msgspec.json.encode(notes))


def _tokenized(passages: Iterable[Context], backend: Any) -> Iterator[tuple[Any, Any]]:
    numbered = enumerate(passages)
    while batch := list(itertools.islice(numbered, _BATCH_PASSAGES)):
        texts = [passage.context for _, passage in batch]
        texts += [question.text for _, passage in batch for question in passage.questions]
        encoded = backend.encode_batch(texts, add_special_tokens=False)
        question_tokens = (each.ids for each in encoded[len(batch) :])
        passage_rows, question_rows = [], []
        for (number, passage), context in zip(batch, encoded, strict=False):
            starts, ends = np.array(context.offsets, np.int32).reshape(-1, 2).T
            passage_rows.append((passage.context, context.ids, starts, ends))
            size = len(starts) if passage.context.strip() else 0
            selects = hashlib.sha256(_HALVING_SEED + passage.context.encode()).digest()[0] < 128
            for question, tokens in zip(passage.questions, question_tokens, strict=False):
                start, end = question.place or (0, 0)
                first, last = ends.searchsorted(start, "right"), starts.searchsorted(end) - 1
                place = (first, last) if first <= last else (-1, -1)
                own = question.id, question.answers, tokens, len(tokens)
                marks = bool(question.answers), question.unanswerable, selects
                question_rows.append((*own, number, size, *place, *marks))
        yield _batch(passage_rows, _PASSAGES), _batch(question_rows, _QUESTIONS)


def _batch(rows: list[Any], schema: pa.Schema) -> pa.RecordBatch:
    records = [dict(zip(schema.names, row, strict=True)) for row in rows]
    return pa.RecordBatch.from_pylist(records, schema)
