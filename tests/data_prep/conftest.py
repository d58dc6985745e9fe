"""Every sample in these tests is model-written."""

import itertools
import json
from xml.sax.saxutils import escape, quoteattr

import pytest

from data_prep import show, tokenizer
from data_prep.__main__ import main
from data_prep.corpus import Corpus


@pytest.fixture(scope="session")
def roberta():
    return tokenizer.load("roberta-base")


@pytest.fixture
def build(tmp_path, monkeypatch, roberta):
    """Runs a build command and opens its corpus. The default tokenizer is loaded only once."""
    load = tokenizer.load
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
def pieces():
    """A corpus's pieces, as articles."""
    return lambda corpus: [piece for _, row in show.decoded_rows(corpus, None) for piece in row]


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

    def run(pages):
        body = "".join(itertools.starmap(page, pages.items()))
        root = '<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/">'
        return f"{root}\n{body}</mediawiki>\n".encode()

    return run
