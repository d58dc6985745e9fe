"""The last stage: packs articles into rows and writes them. Each job writes one shard."""

import contextlib
import hashlib
import itertools
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from data_prep import corpus
from data_prep.common import arrays
from data_prep.corpus.runtime import chunks
from data_prep.corpus.stages import tokenize
from data_prep.corpus.stages.counts import Labels
from data_prep.corpus.stages.pack import Piece, pack
from data_prep.corpus.stages.tokenize import Summary, TokenSpans
from data_prep.documents.document import SOURCES

MIN_SHARD_TOKENS = 1_000_000
MAX_SHARDS = 256
_ROWS_AT_ONCE = 64


class RowLayout(NamedTuple):
    """A row's length, the special tokens before and after each piece, and the pad id."""

    length: int
    before: list[int]
    after: list[int]
    pad: int

    @property
    def frame(self) -> int:
        return len(self.before) + len(self.after)


class Shard(NamedTuple):
    split: str
    articles: list[tuple[Path, np.ndarray]]  # For each chunk, its stem and the rows to use.
    tokens: int


class Written(NamedTuple):
    split: str
    file: Path
    digest: bytes
    counts: Counter[str]  # rows, articles, tokens, typed, replaceable
    sources: Counter[str]


def divide(summaries: list[Summary], threshold: int) -> list[Shard]:
    """Assigns articles to shards. The result does not depend on the chunks, files or workers."""
    is_held_out = np.concatenate([summary.split_hashes for summary in summaries]) < threshold
    sizes = np.concatenate([summary.sizes for summary in summaries])
    chunk_bounds = arrays.bounds(len(summary.split_hashes) for summary in summaries)
    tokens = max(MIN_SHARD_TOKENS, -(-sizes.sum() // MAX_SHARDS))
    shards = []
    for split in corpus.SPLITS:
        chosen = np.flatnonzero((sizes > 0) & (is_held_out == (split == "validation")))
        numbers = arrays.bounds(sizes[chosen])[:-1] // tokens
        for members in np.split(chosen, np.flatnonzero(np.diff(numbers)) + 1):
            owners, firsts = np.unique(arrays.row_of(members, chunk_bounds), return_index=True)
            articles = [
                (summaries[chunk].stem, group - chunk_bounds[chunk])
                for chunk, group in zip(owners, np.split(members, firsts[1:]), strict=False)
            ]
            shards.append(Shard(split, articles, int(sizes[members].sum())))
    return shards


def write(stem: Path, shard: Shard, layout: RowLayout, counts_folder: Path) -> Written:
    from array_record.python.array_record_module import ArrayRecordWriter

    articles = (article for chunk in shard.articles for article in tokenize.articles(*chunk))
    rows = pack(articles, layout.length, layout.frame)
    example, places = _example(layout.length)
    labels, digest = Labels(counts_folder), hashlib.sha256()
    counts = Counter(articles=sum(len(members) for _, members in shard.articles))
    sources = np.zeros(len(SOURCES), np.int64)
    target = stem.with_suffix(".rows")
    try:
        with (
            chunks.writing(target) as path,
            contextlib.closing(ArrayRecordWriter(str(path), "group_size:1,zstd:1")) as file,
        ):
            while batch := list(itertools.islice(rows, _ROWS_AT_ONCE)):
                features = _features(batch, layout, labels)
                examples = np.tile(example, (len(batch), 1))
                for name, place in places.items():
                    examples[:, place] = features[name].view(np.uint8)
                digest.update(examples.data)
                for each in examples:
                    file.write(each.tobytes())
                counts.update(
                    rows=len(batch),
                    tokens=int(np.count_nonzero(features["segments"])),
                    typed=int(np.count_nonzero(features["span_types"] >= 0)),
                    replaceable=int(np.count_nonzero(features["span_classes"] >= 0)),
                )
                found = features["span_sources"]
                sources += np.bincount(found[found >= 0], minlength=len(SOURCES))
    except RuntimeError as error:
        raise OSError(f"cannot write {target} ({error}); check the free disk space") from error
    by_source = Counter(dict(zip(SOURCES, sources.tolist(), strict=True)))
    return Written(shard.split, target, digest.digest(), counts, by_source)


def _features(rows: list[list[Piece]], layout: RowLayout, labels: Labels) -> dict[str, np.ndarray]:
    """Returns an array of shape [rows, length] for each of FEATURES."""
    length, before, after, pad = layout
    features = {name: np.full(len(rows) * length, -1, "<i4") for name in corpus.FEATURES}
    tokens, segments = features["tokens"], features["segments"]
    tokens[:], segments[:] = pad, 0
    inside, shifts = [], []
    for row, pieces in enumerate(rows):
        position = row * length
        for segment, (article, start, end) in enumerate(pieces, 1):
            text = position + len(before)
            stop = text + end - start + len(after)
            tokens[position:text] = before
            tokens[text : text + end - start] = article.tokens[start:end]
            tokens[text + end - start : stop] = after
            segments[position:stop] = segment
            first, last = article.spans[:, 0].searchsorted((start, end))
            inside.append(article.spans[first:last])
            shifts.append(text - start)
            position = stop

    spans = TokenSpans(*np.concatenate(inside).T)
    starts = spans.starts + np.repeat(shifts, list(map(len, inside)))
    row_starts = starts - starts % length
    numbers = np.arange(len(starts)) - starts.searchsorted(row_starts)
    features["span_ids"][arrays.ranges(starts, starts + spans.sizes)] = numbers.repeat(spans.sizes)
    columns = *labels(spans), spans.sources
    for name, column in zip(("entities", "types", "classes", "sources"), columns, strict=True):
        features[f"span_{name}"][row_starts + numbers] = column
    return {name: values.reshape(-1, length) for name, values in features.items()}


def _example(length: int) -> tuple[np.ndarray, dict[str, slice]]:
    """Returns an empty row as TFDS serializes it, and the byte range of each feature.

    All rows have the same size, and filling in this template is much faster than serializing each.
    """

    def field(number: int, content: bytes) -> bytes:
        return bytes([8 * number + 2, *_varint(len(content))]) + content

    values = bytes(4 * length)
    # A tf.train.Example: features { feature { key, value { bytes_list { value } } } }
    entries = [
        field(1, field(1, name.encode()) + field(2, field(1, field(1, values))))
        for name in corpus.FEATURES
    ]
    example = field(1, b"".join(entries))
    ends = arrays.bounds(map(len, entries))[1:] + len(example) - sum(map(len, entries))
    places = (slice(end - len(values), end) for end in ends)
    return np.frombuffer(example, np.uint8), dict(zip(corpus.FEATURES, places, strict=True))


def _varint(number: int) -> Iterator[int]:
    while number > 127:
        yield number & 127 | 128
        number >>= 7
    yield number
