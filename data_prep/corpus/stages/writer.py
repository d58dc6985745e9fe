"""Moves a build's shards and tables into one folder, and writes the corpus metadata."""

import hashlib
from pathlib import Path

import msgspec
import numpy as np

from data_prep import corpus
from data_prep.common.files import write_json
from data_prep.corpus.runtime.staging import DATASET
from data_prep.corpus.stages.shards import RowLayout, Written
from data_prep.documents.document import SOURCES


def gather(
    folder: Path,
    written: list[Written],
    counts_folder: Path,
    types: list[str],
    layout: RowLayout,
    tokenizer_fingerprint: str,
) -> None:
    splits = {split: [each for each in written if each.split == split] for split in corpus.SPLITS}
    files = {name: counts_folder / name for name in (corpus.TABLE, corpus.ENTITIES)}
    for split, shards in splits.items():
        for index, shard in enumerate(shards):
            files[f"{DATASET}-{split}.array_record-{index:05}-of-{len(shards):05}"] = shard.file
    for name, file in files.items():
        file.replace(folder / name)
    _write_tfds_metadata(folder, splits, layout.length)

    rows = {split: sum(each.counts["rows"] for each in splits[split]) for split in splits}
    digest = hashlib.sha256(b"".join(each.digest for each in written))
    with np.load(folder / corpus.TABLE) as table:
        for name in table:
            digest.update(table[name].data)
    digest.update((folder / corpus.ENTITIES).read_bytes())
    digest.update(msgspec.json.encode([rows, types, tokenizer_fingerprint]))
    manifest = corpus.Manifest(
        format_version=corpus.FORMAT,
        length=layout.length,
        fingerprint=digest.hexdigest(),
        tokenizer_fingerprint=tokenizer_fingerprint,
        rows=rows,
        frame=(layout.before, layout.after),
        types=types,
        sources=list(SOURCES),
        files={
            file.relative_to(folder).as_posix(): file.stat().st_size
            for file in sorted(folder.rglob("*"))
            if file.is_file()
        },
    )
    write_json(folder / corpus.MANIFEST, msgspec.to_builtins(manifest))


def _write_tfds_metadata(folder: Path, splits: dict[str, list[Written]], length: int) -> None:
    tfds = corpus.import_tfds()
    tensor = tfds.features.Tensor(shape=(length,), dtype=np.int32, encoding="bytes")
    infos = [
        tfds.core.SplitInfo(
            name=split,
            shard_lengths=[shard.counts["rows"] for shard in shards],
            num_bytes=sum(file.stat().st_size for file in folder.glob(f"{DATASET}-{split}.*")),
        )
        for split, shards in splits.items()
    ]
    tfds.folder_dataset.write_metadata(
        data_dir=folder,
        features=tfds.features.FeaturesDict(dict.fromkeys(corpus.FEATURES, tensor)),
        split_infos=infos,
        version=f"{corpus.FORMAT}.0.0",
        description="Packed rows of text with knowledge spans, for KgPLM.",
        check_data=False,  # The check needs TensorFlow.
    )
