"""The reading stage: turns a dump's pages into clean text and anchors, saved in chunks."""

import contextlib
import re
from collections import Counter
from collections.abc import Generator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from data_prep.common.compressed import CutShortError
from data_prep.corpus.runtime import chunks
from data_prep.corpus.runtime.workspace import WorkItem, Workspace
from data_prep.matching.rolling_hash import Keys, name_keys
from data_prep.wikipedia.dump import Dump, DumpChunk
from data_prep.wikipedia.wikitext import cleaner
from data_prep.wikipedia.wikitext.gaps import Losses

_QUALIFIER = re.compile(r" \([^()]*\)$")
_PAGES = pa.schema(
    dict.fromkeys(("title", "redirect", "infobox", "left_out", "text"), pa.string())
    | {"anchors": pa.int32(), "title_key": pa.uint64(), "short_key": pa.uint64()}
)
_ANCHORS = pa.schema(
    {"start": pa.int32(), "size": pa.int32(), "target": pa.string(), "key": pa.uint64()}
)


class PageChunk(NamedTuple):
    """A saved chunk: main-namespace pages in `stem.pages`, and their links in `stem.anchors`."""

    stem: Path
    pages: int
    anchors: int
    others: int  # Pages of other namespaces.
    losses: Losses

    def keys(self) -> Keys:
        return chunks.load(self.stem.with_suffix(".keys"))


def read(
    dumps: list[Dump], workspace: Workspace, allow_truncated: bool, skipped: Counter[str]
) -> list[PageChunk]:
    def jobs() -> Generator[WorkItem]:
        bytes_read = 0
        for order, dump in enumerate(dumps):
            folder = workspace.folder("read", order, dump.path)
            try:
                with contextlib.closing(dump.read_chunks(workspace.workers.count)) as reader:
                    for number, chunk in enumerate(reader):
                        yield WorkItem(folder / str(number), chunk, bytes_read + chunk.position)
            except CutShortError:
                if not allow_truncated:
                    raise
                skipped["truncated_file"] += 1
            bytes_read += dump.path.stat().st_size

    total = sum(dump.path.stat().st_size for dump in dumps)
    with contextlib.closing(jobs()) as todo:  # A decompressor's threads must not outlive a failure.
        saved = list(workspace.run("reading", _clean, todo, total))
    skipped["other_namespace"] += sum(chunk.others for chunk in saved)
    return saved


def _clean(stem: Path, chunk: DumpChunk) -> PageChunk:
    rows: list[tuple[str, str | None, str, str | None, str, int]] = []
    starts, names, targets = [], [], []
    others, losses = 0, Losses()
    for title, is_article, redirect, markup in chunk.pages():
        if not is_article:
            others += 1
        elif redirect is not None or markup is None:
            reason = "too_long" if redirect is None else "redirect"
            rows.append((title, redirect, "", reason, "", 0))
        else:
            text, anchors, infobox, is_disambiguation = cleaner.clean(
                markup, chunk.site, title, losses
            )
            if is_disambiguation:
                rows.append((title, None, infobox, "disambiguation", "", 0))
                continue
            rows.append((title, None, infobox, None, text, len(anchors.names)))
            starts += anchors.starts
            names += anchors.names
            targets += anchors.targets

    titles = ["" if row[3] else row[0] for row in rows]
    short = [_QUALIFIER.sub("", title) for title in titles]
    keys = name_keys(titles + short + names, chunk.site.language)
    title_keys, short_keys, anchor_keys = np.split(keys.whole, [len(rows), 2 * len(rows)])
    columns = [*([row[field] for row in rows] for field in range(6)), title_keys, short_keys]
    chunks.save_table(stem.with_suffix(".pages"), columns, _PAGES)
    columns = [starts, list(map(len, names)), targets, anchor_keys]
    chunks.save_table(stem.with_suffix(".anchors"), columns, _ANCHORS)
    chunks.save(stem.with_suffix(".keys"), keys)
    return PageChunk(stem, len(rows), len(names), others, losses)
