"""What holds for every real dump."""

import bz2
import re

import pytest

from data_prep.wikipedia.source import WikipediaSource

DUMPS = [
    pytest.param("enwiki-2016", marks=pytest.mark.slow),
    "enwiki-2020-machine-learning",
    pytest.param("enwiki-2022-truncated", marks=pytest.mark.slow),
    "enwiki-table-markup",
    "ltgwiki-2017",
    "multistream/elwikivoyage-multistream",
]
REMAINS = re.compile(
    r"\[\[|\]\]|\{\{|\}\}|\{\||\|\}|''|<ref|</\w|<!--|-->|&#?\w+;|thumb\||\dpx|\( ?[;,]|\( ?\)|=="
    r"|__[A-Z]|://|\|\w+ ?=|(?:File|Image|Category):\S|[\0-\x08]"
)


@pytest.mark.parametrize("name", DUMPS)
def test_no_markup_no_empty_span_and_no_page_lost(prepare, real_data, name):
    file = real_data / f"wikipedia/{name}.xml.bz2"
    articles, skipped = prepare(
        WikipediaSource([file], [], ["anchors", "two_hop"], "truncated" in name)
    )
    whole = "\n".join(text for _, text, _ in articles)
    remains = REMAINS.findall(whole)
    assert len(remains) / len(whole.split()) < 5e-5, remains

    names = [text[start:end] for _, text, after in articles for start, end, *_ in after["two_hop"]]
    assert names and all(name and name == name.strip() for name in names)

    assert skipped.pop("truncated_file", 0) == ("truncated" in name)
    assert len(articles) + skipped.total() == bz2.decompress(file.read_bytes()).count(b"</page>")
