"""Writing a corpus, so that its folder holds a whole one or none."""

import contextlib
import hashlib
import itertools
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import filelock
import msgspec
import numpy as np

from data_prep import corpus
from data_prep.errors import UserError
from data_prep.replacements import Table

ROWS_PER_SHARD = 200_000
DATASET = "kgplm"
PARTIAL = ".partial"


@contextlib.contextmanager
def staging(out: Path, overwrite: bool) -> Iterator[tuple[Path, Path]]:
    """A folder to build in and one for scratch. The first's files move to `out` on success."""
    _check_target(out, overwrite)
    created = not out.exists()
    partial = out / PARTIAL
    partial.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(partial / "lock").acquire(blocking=False)
    except filelock.Timeout:
        raise UserError(f"another build is writing {out}; wait, or choose another --out") from None
    try:
        with lock:
            stage, scratch = partial / "corpus", partial / "scratch"
            for folder in (stage, scratch):
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
            yield stage, scratch
            _publish(stage, out)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
        if created and not any(out.iterdir()):
            out.rmdir()


def _check_target(out: Path, overwrite: bool) -> None:
    if out.exists() and not out.is_dir():
        raise UserError(f"--out {out} is a file; name a new or empty folder")
    if (out / corpus.MANIFEST).exists() and (out / corpus.TABLE).exists():
        if not overwrite:
            raise UserError(f"{out} already holds a corpus; add --overwrite, or change --out")
    elif out.exists() and any(entry.name != PARTIAL for entry in out.iterdir()):
        raise UserError(f"{out} is not empty and is not a corpus; give --out a new or empty folder")


def _publish(stage: Path, out: Path) -> None:
    """Replaces a corpus's own files, and leaves whatever else the user keeps beside them."""
    (out / corpus.MANIFEST).unlink(missing_ok=True)
    shutil.rmtree(out / corpus.TOKENIZER, ignore_errors=True)
    for shard in out.glob(f"{DATASET}-*.array_record-*"):
        shard.unlink()
    for entry in sorted(stage.iterdir(), key=lambda entry: entry.name == corpus.MANIFEST):
        entry.replace(out / entry.name)


class Writer:
    """Writes rows and tables into a folder, and hashes their content on the way."""

    def __init__(self, folder: Path, length: int):
        self._folder = folder
        self._length = length
        self._tfds = corpus.import_tfds()
        tensor = self._tfds.features.Tensor(shape=(length,), dtype=np.int32, encoding="bytes")
        self._features = self._tfds.features.FeaturesDict(dict.fromkeys(corpus.FEATURES, tensor))
        self._shards: dict[str, list[int]] = {}
        self._hash = hashlib.sha256()

    def write_split(self, split: str, records: Iterable[corpus.Record]) -> None:
        records = iter(records)
        counts: list[int] = []
        while not counts or counts[-1] == ROWS_PER_SHARD:
            shard = itertools.islice(records, ROWS_PER_SHARD)
            counts.append(self._write_shard(self._folder / f"{split}-{len(counts)}", shard))
        for index in range(len(counts)):
            name = f"{DATASET}-{split}.array_record-{index:05}-of-{len(counts):05}"
            (self._folder / f"{split}-{index}").rename(self._folder / name)
        self._shards[split] = counts

    def _write_shard(self, path: Path, records: Iterable[corpus.Record]) -> int:
        from array_record.python.array_record_module import ArrayRecordWriter

        count = 0
        try:
            with contextlib.closing(ArrayRecordWriter(str(path), "group_size:1,zstd:3")) as file:
                for record in records:
                    file.write(self._features.serialize_example(record))
                    for feature in corpus.FEATURES:
                        self._hash.update(record[feature].tobytes())
                    count += 1
        except RuntimeError as error:
            raise UserError(f"cannot write {path} ({error}); check the free disk space") from error
        return count

    def finish(
        self,
        table: Table,
        entities: list[str],
        types: list[str],
        sources: list[str],
        frame: tuple[list[int], list[int]],
        tokenizer_fingerprint: str,
    ) -> None:
        np.savez(self._folder / corpus.TABLE, **table._asdict())
        (self._folder / corpus.ENTITIES).write_bytes(msgspec.json.encode(entities))
        self._write_tfds_metadata()
        rows = {split: sum(counts) for split, counts in self._shards.items()}
        for array in table:
            self._hash.update(array.tobytes())
        self._hash.update(msgspec.json.encode([rows, entities, types, tokenizer_fingerprint]))
        manifest = corpus.Manifest(
            format=corpus.FORMAT,
            length=self._length,
            fingerprint=self._hash.hexdigest(),
            tokenizer_fingerprint=tokenizer_fingerprint,
            rows=rows,
            frame=frame,
            types=types,
            sources=sources,
            files={
                file.relative_to(self._folder).as_posix(): file.stat().st_size
                for file in sorted(self._folder.rglob("*"))
                if file.is_file()
            },
        )
        write_json(self._folder / corpus.MANIFEST, manifest)

    def _write_tfds_metadata(self) -> None:
        splits = [
            self._tfds.core.SplitInfo(
                name=split,
                shard_lengths=counts,
                num_bytes=sum(f.stat().st_size for f in self._folder.glob(f"{DATASET}-{split}.*")),
            )
            for split, counts in self._shards.items()
        ]
        self._tfds.folder_dataset.write_metadata(
            data_dir=self._folder.resolve(),
            features=self._features,
            split_infos=splits,
            version=f"{corpus.FORMAT}.0.0",
            description="Packed rows of text with knowledge spans, for KgPLM.",
            check_data=False,  # The check needs TensorFlow.
        )


def write_json(path: Path, value: object) -> None:
    path.write_bytes(msgspec.json.format(msgspec.json.encode(value)) + b"\n")
