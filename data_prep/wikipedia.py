"""Wikipedia dumps as a source of articles."""

import contextlib
import functools
import re
import sqlite3
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from data_prep import dump, parts, paths, wikitext
from data_prep.articles import Article, Span
from data_prep.build import Link, Workspace
from data_prep.errors import UserError
from data_prep.spans import Matcher, Meaning
from data_prep.titles import Titles
from data_prep.workers import ordered_map

MAX_PAGE_CHARACTERS = 4_000_000  # Wikipedia's own limit is 2 MiB.

_MULTISTREAM_INDEX = re.compile(r"index\d*\.txt")
_QUALIFIER = re.compile(r" \([^()]*\)$")


class Wikipedia:
    def __init__(self, patterns: list[str], allow_truncated: bool):
        files = paths.expand(patterns, (".xml", ".bz2", ".gz"))
        self.files = [file for file in files if not _MULTISTREAM_INDEX.search(file.name)] or files
        self._allow_truncated = allow_truncated
        for file in self.files:
            with self._tolerating_a_cut(Counter()):
                dump.check(file)

    def read(self, workspace: Workspace) -> tuple[list[Path], Link]:
        index = workspace.scratch / "titles.sqlite"
        files = []
        task = workspace.progress.add_task("Reading", total=None)
        count = 0
        try:
            with contextlib.closing(Titles(index)) as titles:
                pages = self._articles(titles, workspace.skipped)
                groups = parts.divide(pages, lambda page: len(page.text), workspace.scratch)
                for file, types, skipped in ordered_map(_clean_part, groups, workspace.workers):
                    files.append(file)
                    titles.set_types(types.items())
                    workspace.skipped.update(skipped)
                    count += len(types)
                    workspace.progress.update(task, description=f"Read {count:,} articles")
        except sqlite3.OperationalError as error:
            raise UserError(f"cannot write {index} ({error}); check the free disk space") from error
        workspace.progress.update(task, total=1, completed=1)
        return files, functools.partial(link, index=index)

    def _articles(self, titles: Titles, skipped: Counter[str]) -> Iterator[dump.Page]:
        for file in self.files:
            with self._tolerating_a_cut(skipped):
                for page in dump.pages(file):
                    if not page.is_article:
                        skipped["other_namespace"] += 1
                    elif not titles.add(page.title, page.redirect):
                        skipped["duplicate_title"] += 1
                    elif page.redirect is not None:
                        skipped["redirect"] += 1
                    elif len(page.text) > MAX_PAGE_CHARACTERS:
                        skipped["too_long"] += 1
                    else:
                        yield page

    @contextlib.contextmanager
    def _tolerating_a_cut(self, skipped: Counter[str]) -> Iterator[None]:
        try:
            yield
        except dump.CutShortError:
            if not self._allow_truncated:
                raise
            skipped["truncated_file"] += 1


def _clean_part(part: tuple[Path, list[dump.Page]]) -> tuple[Path, dict[str, str], Counter[str]]:
    """Saves the pages as articles, and returns each one's type."""
    file, pages = part
    articles, types = [], {}
    skipped: Counter[str] = Counter()
    for page in pages:
        cleaned = wikitext.clean(page.text, page.site)
        types[page.title] = cleaned.infobox
        if cleaned.is_disambiguation:
            skipped["disambiguation"] += 1
        else:
            articles.append(Article(cleaned.text, cleaned.anchors, page.title))
    return parts.save(file, articles), types, skipped


def link(articles: list[Article], index: Path) -> Iterator[Article]:
    """Resolves the anchors, then finds the title and the anchors' names in the rest of the text."""
    with contextlib.closing(Titles(index)) as titles:
        resolve = functools.cache(titles.resolve)
        for article in articles:
            anchors = [Span(s.start, s.end, *resolve(s.entity), s.source) for s in article.spans]
            itself = Meaning(*resolve(article.title), "title")
            meanings = {article.title: itself, _QUALIFIER.sub("", article.title): itself}
            for anchor in anchors:
                name = article.text[anchor.start : anchor.end]
                meanings.setdefault(name, Meaning(anchor.entity, anchor.types, "repeat"))
            spans = Matcher(meanings).add_to(article.text, anchors)
            yield Article(article.text, spans, article.title)
