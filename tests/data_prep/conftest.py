"""Every sample in these tests is model-written."""

import bz2
import itertools
import json
import re
import tempfile
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

import pytest

from data_prep.__main__ import main
from data_prep.common import tokenizer
from data_prep.corpus import Corpus, show
from data_prep.corpus.runtime import chunks
from data_prep.corpus.runtime.workers import Workers
from data_prep.corpus.runtime.workspace import Workspace
from data_prep.corpus.source import ENTITY_RECORDS
from data_prep.documents.document import SOURCES


@pytest.fixture(scope="session")
def roberta():
    return tokenizer.load("roberta-base")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Where Wikidata's extracts are stored."""
    monkeypatch.setenv("KGPLM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def roberta_fingerprint(roberta):
    return tokenizer.fingerprint(roberta)


@pytest.fixture
def build(tmp_path, monkeypatch, roberta, roberta_fingerprint):
    """Runs a build command and opens its corpus. The default tokenizer is loaded only once."""
    load, fingerprint = tokenizer.load, tokenizer.fingerprint
    monkeypatch.setattr(
        tokenizer, "fingerprint", lambda t: roberta_fingerprint if t is roberta else fingerprint(t)
    )
    monkeypatch.setattr(
        tokenizer, "load", lambda name: roberta if name == "roberta-base" else load(name)
    )
    numbers = itertools.count()

    def run(command, *arguments, out=None):
        out = out or tmp_path / f"corpus{next(numbers)}"
        main([command, "--workers", "1", "--out", str(out), *map(str, arguments)])
        return Corpus(out)

    return run


@pytest.fixture
def write(tmp_path):
    """Writes a file of bytes, of text, or of JSON Lines from a list."""

    def run(name, content):
        if isinstance(content, list):
            content = "".join(json.dumps(record) + "\n" for record in content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return run


@pytest.fixture
def report():
    return lambda corpus: json.loads((corpus.path / "report.json").read_text())


@pytest.fixture
def prepare(tmp_path):
    """Runs a source's stages without tokenizing, and returns its articles and what it skipped.

    An article is (title or text, text, {step: [(start, end, entity, types, source)]}).
    """

    def run(source):
        scratch = Path(tempfile.mkdtemp(dir=tmp_path))
        indexed = source.prepare(Workspace(scratch, Workers(1)))
        records = {
            m["id"]: m for m in chunks.load_table(indexed.folder / ENTITY_RECORDS).to_pylist()
        }
        articles = []
        for hashed, identities, steps, _ in map(indexed.mark, indexed.chunks):
            for identity, text, at in zip(identities, hashed.texts, hashed.bounds, strict=False):
                spans = {
                    step: [
                        (s - at, e - at, records[m]["entity"], records[m]["types"], SOURCES[n])
                        for s, e, m, n in zip(*(column.tolist() for column in inside), strict=True)
                    ]
                    for step, found in steps.items()
                    for inside in [
                        found.take((at <= found.starts) & (found.starts < at + len(text)))
                    ]
                }
                articles.append((identity, text, spans))
        return articles, indexed.skipped

    return run


@pytest.fixture
def pieces():
    """A corpus's pieces, as articles."""
    return lambda corpus: [
        piece for _, row in show.decoded_rows(str(corpus.path), None) for piece in row
    ]


@pytest.fixture
def multistream():
    """A dump's XML as Wikimedia compresses it: the header, the pages and the end in streams."""
    return lambda xml: b"".join(map(bz2.compress, re.split(rb"(?=<page>|</mediawiki>)", xml)))


@pytest.fixture
def dump_of():
    """A dump's XML from {title: wikitext}. `-> Title` is a redirect; a list holds revisions."""

    def page(title, texts):
        texts = [texts] if isinstance(texts, str) else texts
        redirect = f"<redirect title={quoteattr(texts[0][3:])}/>" if texts[0][:3] == "-> " else ""
        revisions = "".join(
            f"<revision><text>{escape(text)}</text></revision>"
            if text
            else '<revision><text bytes="0" /></revision>'
            for text in texts
        )
        namespace = int(title.startswith("Talk:"))
        return f"<page><title>{title}</title><ns>{namespace}</ns>{redirect}{revisions}</page>\n"

    def run(pages, language="en"):
        body = "".join(itertools.starmap(page, pages.items()))
        root = (
            f'<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" xml:lang="{language}">'
        )
        site = f"<siteinfo><dbname>{language}wiki</dbname></siteinfo>"
        return f"{root}\n{site}\n{body}</mediawiki>\n".encode()

    return run
