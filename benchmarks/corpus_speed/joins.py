"""Times indexing and counting on random data, sized as a share of English Wikipedia.

python -m benchmarks.corpus_speed.joins FOLDER [SHARE]

They get that share of the memory that they would have on a 64 GB machine.
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc

from data_prep.common import arrays
from data_prep.corpus.runtime import chunks, database
from data_prep.corpus.stages import counts
from data_prep.matching.rolling_hash import Keys
from data_prep.wikipedia import index
from data_prep.wikipedia.pages import PageChunk

# Round figures for English Wikipedia, on the high side.
CHUNKS, PAGES, TITLES, ITEMS = 50_000, 20_000_000, 40_000_000, 10_000_000
LINKS, SPANS, MEMORY = 200_000_000, 400_000_000, 64e9


def titles(numbers: np.ndarray, prefix: str = "Page title number ") -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")


def write_chunk(folder: Path, number: int, entities: int) -> PageChunk:
    """Two pages in three are redirects. A few entities draw many links, and most draw few."""
    draw, stem = np.random.default_rng(number), folder / str(number)
    pages, links, spans = PAGES // CHUNKS, LINKS // CHUNKS, SPANS // CHUNKS
    ids = number * pages + np.arange(pages)
    is_article = ids % 3 == 0
    sizes = np.bincount(draw.choice(np.flatnonzero(is_article), links), minlength=pages)
    columns = {
        "title": titles(ids),
        "redirect": pc.if_else(is_article, None, titles(ids - ids % 3)),
        "infobox": titles(ids % 2000, "box "),
        "left_out": pc.if_else(is_article, None, "redirect"),
        "anchors": sizes,
    }
    chunks.save_table(stem.with_suffix(".pages"), columns)
    targets, record_ids = (
        (entities * draw.random(n) ** 6).astype(np.int32) for n in (links, spans)
    )
    keys = draw.integers(0, 2**64, links, np.uint64)
    chunks.save_table(stem.with_suffix(".anchors"), {"target": titles(targets), "key": keys})
    chunks.save(stem.with_suffix(".keys"), Keys(keys, keys))
    record_ids //= 2  # Within the titles that occur.
    pieces = np.stack([record_ids % 50_000, record_ids // 50_000, draw.integers(0, 2, spans)], 1)
    columns = {
        "record_id": record_ids,
        "pieces": pa.array(pieces.astype(">i4").view("V12").ravel().tolist(), pa.binary()),
        "spacing": np.ones(spans, np.uint8),
        "capitalized": np.ones(spans, bool),
    }
    chunks.save_table(stem.with_suffix(".mentions"), columns)
    return PageChunk(stem, pages, links, 0)


def write_items(path: Path, count: int) -> None:
    ids = np.arange(count)

    def lists(size: int, values: pa.Array) -> pa.Array:
        return pa.ListArray.from_arrays(arrays.bounds(np.full(count, size)), values)

    columns = {
        "item": titles(ids, "Q"),
        "has_sitelink": np.ones(count, bool),
        "titles": lists(1, titles(2 * ids)),
        "names": lists(3, titles(np.arange(3 * count), "Other name ")),
        "types": lists(1, titles(ids % 50_000, "Q")),
    }
    chunks.save_table(path, columns)


def main(folder: Path, share: float) -> None:
    folder.mkdir(parents=True)
    saved = [write_chunk(folder, n, int(TITLES * share)) for n in range(int(CHUNKS * share))]
    items = folder / "items.parquet", int(ITEMS * share)
    write_items(*items)
    database.SHARE_OF_MEMORY *= share * MEMORY / psutil.virtual_memory().total
    mentions, threads = [chunk.stem.with_suffix(".mentions") for chunk in saved], psutil.cpu_count()
    print(f"{LINKS * share:,.0f} links, {SPANS * share:,.0f} spans, {threads} threads")
    stages = {
        "indexing": lambda: index.make(folder, saved, [items], "en", threads),
        "counting": lambda: counts.count(mentions, folder, folder, threads),
    }
    for name, run in stages.items():
        start = time.perf_counter()
        run()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # Linux counts kilobytes.
        print(f"{name}: {time.perf_counter() - start:.0f} s, peak memory so far {peak:.1f} GB")


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]) if sys.argv[2:] else 0.1)
