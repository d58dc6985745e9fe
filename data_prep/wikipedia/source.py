"""Wikipedia dumps as a source of articles."""

import functools
import re
from collections import Counter
from pathlib import Path

from data_prep.common import arrays, paths
from data_prep.common.errors import UserError
from data_prep.corpus.runtime.workspace import Workspace
from data_prep.corpus.source import Indexed
from data_prep.wikipedia import index, pages, span_sets
from data_prep.wikipedia.dump import Dump
from data_prep.wikipedia.wikidata import Wikidata
from data_prep.wikipedia.wikitext.gaps import Losses

_MULTISTREAM_INDEX = re.compile(r"index\d*\.txt")


class WikipediaSource:
    def __init__(
        self, patterns: list[str], wikidata: list[str], steps: list[str], allow_truncated: bool
    ):
        _refuse_pipes([*patterns, *wikidata])
        files = paths.expand(patterns, (".xml", ".bz2", ".gz"))
        self.files = [file for file in files if not _MULTISTREAM_INDEX.search(file.name)] or files
        self._dumps = [Dump(file, allow_truncated) for file in self.files]
        self._site = self._dumps[0].site
        self.language = self._site.language
        self._wikidata = Wikidata(wikidata, self._site, allow_truncated)
        self._steps = [step for step in steps if wikidata or step != "aliases"]
        self._allow_truncated = allow_truncated
        if not self._steps:
            raise UserError("aliases are the only step left, and they need --wikidata; add it")

    def prepare(self, workspace: Workspace) -> Indexed:
        skipped: Counter[str] = Counter()
        saved = pages.read(self._dumps, workspace, self._allow_truncated, skipped)
        items = self._wikidata.read(workspace, skipped)

        inputs = dict.fromkeys(chunk.stem.parent for chunk in saved)
        folder = workspace.folder("index", *inputs, *self._wikidata.files)
        language, threads = self.language, workspace.workers.count
        make = functools.partial(index.make, folder, saved, items, language, threads)
        skipped += workspace.once("indexing", folder / "index", make)

        firsts = arrays.bounds(chunk.pages for chunk in saved).tolist()
        chunks = [(chunk.stem, first) for chunk, first in zip(saved, firsts, strict=False)]
        mark = functools.partial(span_sets.mark, index=folder, steps=self._steps)
        losses = Losses.total(chunk.losses for chunk in saved)
        return Indexed(folder, chunks, mark, self._steps, skipped, losses.report)


def _refuse_pipes(patterns: list[str]) -> None:
    """A dump is read at several places at once, and is too large to copy."""
    for path in map(Path, patterns):
        if path.is_fifo() or path.is_socket() or path.is_char_device():
            raise UserError(
                f"{path} is a pipe or a device, which can be read only once; "
                "give the file itself, which may be compressed"
            )
