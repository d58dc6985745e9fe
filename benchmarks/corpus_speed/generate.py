"""Generates a dump of any size from real pages, with new titles and Zipf-distributed links."""

import bz2
import contextlib
import itertools
import json
import random
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

from data_prep.common.compressed import CutShortError
from data_prep.wikipedia.dump import Dump

PAGES_PER_STREAM = 100
# Shares of the links.
THROUGH_A_REDIRECT, TO_NO_PAGE, KEEPING_THEIR_LABEL = 0.15, 0.05, 0.6
HUB_OFFSET = 10  # The page of rank r draws links in proportion to 1 / (r + this).

_LINK = re.compile(r"\[\[([^\[\]|:#\n]+)(?:\|([^\[\]\n]*))?\]\]")
_HEADER = """<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" xml:lang="en">
  <siteinfo>
    <dbname>enwiki</dbname>
    <base>https://example.org/wiki/Main_Page</base>
    <case>first-letter</case>
    <namespaces>
      <namespace key="0" case="first-letter" />
      <namespace key="6" case="first-letter">File</namespace>
      <namespace key="10" case="first-letter">Template</namespace>
      <namespace key="14" case="first-letter">Category</namespace>
    </namespaces>
  </siteinfo>
"""
_PAGE = """  <page>
    <title>{title}</title>
    <ns>0</ns>
    <id>{number}</id>{redirect}
    <revision>
      <id>{number}</id>
      <timestamp>2020-01-01T00:00:00Z</timestamp>
      <contributor>
        <username>Editor</username>
        <id>1</id>
      </contributor>
      <model>wikitext</model>
      <format>text/x-wiki</format>
      <text xml:space="preserve">{text}</text>
    </revision>
  </page>
"""


class Files(NamedTuple):
    xml: Path
    bz2: Path  # Multistream.
    names: Path  # Aliases and a type for each article, for --wikidata.


def real_articles(dumps: list[Path]) -> list[str]:
    texts = []
    for path in dumps:
        with contextlib.suppress(CutShortError):
            for chunk in Dump(path, allow_truncated=True).read_chunks(1):
                texts += [p.text for p in chunk.pages() if p.is_article and p.redirect is None]
    return [escape(text, {'"': "&quot;"}) for text in texts if text]


def generate(dumps: list[Path], megabytes: int, folder: Path) -> Files:
    """Writes at least `megabytes` of XML, or reuses the files that are already in `folder`."""
    files = Files(*(folder / f"{megabytes}{end}" for end in (".xml", ".xml.bz2", ".jsonl")))
    if files.names.exists():
        return files
    draw = random.Random(0)
    real = real_articles(dumps)
    draw.shuffle(real)
    texts, size = [], 0
    for text in itertools.cycle(real):
        texts.append(text)
        if (size := size + len(text)) >= megabytes * 1e6:
            break
    words = sorted({word for text in real for word in re.findall(r"\b[A-Z][a-z]{3,}\b", text)})
    titles = list(itertools.islice(_titles(words, draw), 3 * len(texts)))

    with files.xml.open("wb") as xml, files.bz2.open("wb") as packed, ThreadPoolExecutor() as pool:
        pages = _pages(texts, titles, draw)
        groups = iter(lambda: "".join(itertools.islice(pages, PAGES_PER_STREAM)), "")
        streams = map(str.encode, itertools.chain([_HEADER], groups, ["</mediawiki>\n"]))
        while batch := list(itertools.islice(streams, 16)):
            xml.writelines(batch)
            packed.writelines(pool.map(bz2.compress, batch))
    entries = (
        {"entity": title, "names": [title, *draw.sample(words, 2)], "types": [f"Q{n % 300}"]}
        for n, title in enumerate(titles[: len(texts)])
    )
    files.names.write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    return files


def _titles(words: list[str], draw: random.Random) -> Iterator[str]:
    seen = set()
    while True:
        title = " ".join(draw.sample(words, draw.choice((1, 2, 2, 2, 3))))
        if title not in seen:
            seen.add(title)
            yield title


def _pages(texts: list[str], titles: list[str], draw: random.Random) -> Iterator[str]:
    """Yields each article and a redirect to it. The last third of the titles has no page."""
    count = len(texts)
    # The hubs are the longest pages, as on Wikipedia: the worst case for the two-hop step.
    ranked = sorted(range(count), key=lambda number: -len(texts[number]))
    weights = list(itertools.accumulate(1 / (rank + HUB_OFFSET) for rank in range(count)))

    def relink(link: re.Match[str]) -> str:
        (number,), kind = draw.choices(ranked, cum_weights=weights), draw.random()
        title = titles[
            number + count * ((kind < TO_NO_PAGE + THROUGH_A_REDIRECT) + (kind < TO_NO_PAGE))
        ]
        keeps_label = draw.random() < KEEPING_THEIR_LABEL
        return f"[[{title}|{link[2] or link[1]}]]" if keeps_label else f"[[{title}]]"

    for number, (text, title) in enumerate(zip(texts, titles, strict=False)):
        yield _PAGE.format(
            title=title, number=2 * number + 1, redirect="", text=_LINK.sub(relink, text)
        )
        yield _PAGE.format(
            title=titles[count + number],
            number=2 * number + 2,
            redirect=f'\n    <redirect title="{title}" />',
            text=f"#REDIRECT [[{title}]]",
        )
