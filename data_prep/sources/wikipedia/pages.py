"""The first pass: a dump's pages become clean text and anchors, saved in parts."""

import contextlib
import re
from collections import Counter
from collections.abc import Generator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from data_prep.common.compressed import CutShortError
from data_prep.matching.rolling_hash import Keys, name_keys
from data_prep.runtime import chunks
from data_prep.runtime.workspace import WorkItem, Workspace
from data_prep.sources.wikipedia.dump import Dump, DumpChunk
from data_prep.sources.wikitext import cleaner

_QUALIFIER = re.compile(r" \([^()]*\)$")
_PAGES = pa.schema(
    dict.fromkeys(("title", "redirect", "infobox", "left_out", "text"), pa.string())
    | {"anchors": pa.int32(), "title_key": pa.uint64(), "short_key": pa.uint64()}
)
_ANCHORS = pa.schema(
    {"start": pa.int32(), "size": pa.int32(), "target": pa.string(), "key": pa.uint64()}
)


class PageChunk(NamedTuple):
    """The pages of the main namespace are in `stem.pages`, and their links in `stem.anchors`."""

    stem: Path
    pages: int
    anchors: int
    others: int  # Pages of other namespaces.

    def keys(self) -> Keys:
        return chunks.load(self.stem.with_suffix(".keys"))


def read(
    dumps: list[Dump], workspace: Workspace, allow_truncated: bool, skipped: Counter[str]
) -> list[PageChunk]:
    def jobs() -> Generator[WorkItem]:
        behind = 0
        for order, dump in enumerate(dumps):
            folder = workspace.folder("read", order, dump.path)
            try:
                with contextlib.closing(dump.runs(workspace.workers.count)) as runs:
                    for number, run in enumerate(runs):
                        yield WorkItem(folder / str(number), run, behind + run.position)
            except CutShortError:
                if not allow_truncated:
                    raise
                skipped["truncated_file"] += 1
            behind += dump.path.stat().st_size

    total = sum(dump.path.stat().st_size for dump in dumps)
    with contextlib.closing(jobs()) as todo:  # A decompressor's threads must not outlive a failure.
        saved = list(workspace.run("reading", _clean, todo, total))
    skipped["other_namespace"] += sum(part.others for part in saved)
    return saved


def _clean(stem: Path, run: DumpChunk) -> PageChunk:
    rows: list[tuple[str, str | None, str, str | None, str, int]] = []
    starts, names, targets = [], [], []
    others = 0
    for title, is_article, redirect, markup in run.pages():
        if not is_article:
            others += 1
        elif redirect is not None or markup is None:
            rows.append(
                (title, redirect, "", "too_long" if redirect is None else "redirect", "", 0)
            )
        else:
            text, anchors, infobox, is_disambiguation = cleaner.clean(markup, run.site, title)
            if is_disambiguation:
                rows.append((title, None, infobox, "disambiguation", "", 0))
                continue
            rows.append((title, None, infobox, None, text, len(anchors.names)))
            starts += anchors.starts
            names += anchors.names
            targets += anchors.targets

    titles = ["" if row[3] else row[0] for row in rows]
    short = [_QUALIFIER.sub("", title) for title in titles]
    keys = name_keys(titles + short + names, run.site.language)
    title_keys, short_keys, anchor_keys = np.split(keys.whole, [len(rows), 2 * len(rows)])
    columns = [*([row[field] for row in rows] for field in range(6)), title_keys, short_keys]
    chunks.save_table(
        stem.with_suffix(".pages"), dict(zip(_PAGES.names, columns, strict=True)), _PAGES
    )
    columns = [starts, list(map(len, names)), targets, anchor_keys]
    chunks.save_table(
        stem.with_suffix(".anchors"), dict(zip(_ANCHORS.names, columns, strict=True)), _ANCHORS
    )
    chunks.save(stem.with_suffix(".keys"), keys)
    return PageChunk(stem, len(rows), len(names), others)
