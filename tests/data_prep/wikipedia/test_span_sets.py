"""The builder against Appendix A.1, written out as the paper tells it."""

import itertools
import json
import random
import unicodedata

import numpy as np
import pytest
from xopen import xopen

from data_prep.corpus.runtime import chunks
from data_prep.matching.stop_words import is_matchable
from data_prep.wikipedia.dump import Dump
from data_prep.wikipedia.index import resolve
from data_prep.wikipedia.source import WikipediaSource
from data_prep.wikipedia.wikitext import cleaner

STEPS = ["anchors", "two_hop", "aliases"]


def follow(title, redirects):
    chain = [title]
    while (title := redirects.get(title, title)) not in chain:
        chain.append(title)
    return min(chain[chain.index(title) :])


def read(file):
    """{title: (text, [(start, name, entity)])}"""
    dump = Dump(file, False)
    pages = [page for chunk in dump.read_chunks(1) for page in chunk.pages() if page.is_article]
    redirects = {page.title: page.redirect for page in pages if page.redirect}
    articles = {}
    for page in pages:
        text, links, _, is_disambiguation = cleaner.clean(page.text, dump.site, page.title)
        if page.redirect is None and not is_disambiguation:
            links = zip(*links, strict=True)
            articles[page.title] = (
                text,
                [(at, name, follow(to, redirects)) for at, name, to in links],
            )
    return articles


def span_set(title, articles, aliases, steps):
    """{name: (entity, source)}"""
    own = [(name, entity) for _, name, entity in articles[title][1]]
    far = [
        (name, to) for _, entity in own if entity in articles for _, name, to in articles[entity][1]
    ]
    short = title.rpartition(" (")[0] if title.endswith(")") else title
    hops = [("anchors", "title", [(title, title), (short, title)]), ("anchors", "repeat", own)]
    hops += [("two_hop", "two_hop", far)] * ("two_hop" in steps)
    names = {}
    for step, source, members in hops:
        for name, entity in members * (step in steps):
            names.setdefault(name, (entity, source))
        for _, entity in members * ("aliases" in steps):
            for name in aliases.get(entity, []):
                names.setdefault(name, (entity, "alias"))
    return {name: meaning for name, meaning in names.items() if is_matchable(name, "en")}


def in_word(character):
    return character == "_" or (character != "" and unicodedata.category(character)[0] in "LNM")


def brute_force(title, articles, aliases, steps):
    text, links = articles[title]
    links = links * ("anchors" in steps)
    spans = [(at, at + len(name), entity, "anchor") for at, name, entity in links]
    taken = {at for start, end, _, _ in spans for at in range(start, end)}
    found = []
    for name, meaning in span_set(title, articles, aliases, steps).items():
        start = -1
        while (start := text.find(name, start + 1)) >= 0:
            end = start + len(name)
            if not in_word(text[start - 1 : start]) and not in_word(text[end : end + 1]):
                found.append((start, end, *meaning))
    for span in sorted(found, key=lambda span: (span[0], -span[1])):
        if taken.isdisjoint(range(*span[:2])):
            taken.update(range(*span[:2]))
            spans.append(span)
    return sorted(spans)


def check(prepare, file, wikidata, aliases, steps):
    """Returns the sources that occurred."""
    articles = read(file)
    built, _ = prepare(WikipediaSource([file], [wikidata], steps, False))
    assert [title for title, _, _ in built] == list(articles)
    for title, _, after in built:
        assert list(after) == steps
        for count, step in enumerate(steps, 1):
            found = [(start, end, entity, source) for start, end, entity, _, source in after[step]]
            expected = brute_force(title, articles, aliases, steps[:count])
            assert [span[:2] for span in found] == [span[:2] for span in expected], (title, step)
        assert found == expected, title
    return {span[-1] for _, _, after in built for span in after[steps[-1]]}


def items(aliases):
    return [
        {
            "id": f"Q{number}",
            "aliases": {"en": [{"value": name} for name in names]},
            "sitelinks": {"enwiki": {"title": title}},
        }
        for number, (title, names) in enumerate(aliases.items())
    ]


def some_of(steps):
    return [list(each) for size in (3, 2, 1) for each in itertools.combinations(steps, size)]


@pytest.mark.parametrize(("seed", "steps"), list(enumerate([STEPS] * 2 + some_of(STEPS))))
def test_generated_link_graphs(prepare, write, dump_of, monkeypatch, seed, steps):
    """Few words, so that names overlap, nest and are shared, among redirects and missing pages."""
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 4000)
    draw = random.Random(seed)
    words = ["Ab", "Ba", "Cé", "Do", "ab", "The", "E", "C++", "Ab-Do", "Fa", "Go"]

    def name():
        return " ".join(draw.choices(words, k=draw.randint(1, 3)))

    titles = sorted({name().title() + draw.choice(["", " (band)"]) for _ in range(60)})
    draw.shuffle(titles)

    def text():
        links = (f"[[{draw.choice(titles)}|{name()}]]" for _ in range(draw.randint(0, 4)))
        pieces = [*links, *(name() for _ in range(25))]
        return "So " + " ".join(draw.sample(pieces, len(pieces))) + "."

    pages = {title: text() for title in titles[:30]}
    pages |= {title: f"-> {draw.choice(titles)}" for title in titles[30:45]}
    aliases = {title: [name(), name()] for title in titles[:30:2] + titles[45:]}
    file, wikidata = write("a.xml", dump_of(pages)), write("a.json", items(aliases))
    sources = {
        "anchors": {"anchor", "repeat", "title"},
        "two_hop": {"two_hop"},
        "aliases": {"alias"},
    }
    expected = set().union(*map(sources.get, steps))
    assert check(prepare, file, wikidata, aliases, steps) == expected


def test_real_articles_that_link_to_each_other(prepare, write, real_data):
    file = real_data / "wikipedia/enwiki-2020-machine-learning.xml.bz2"
    entities = {entity for _, links in read(file).values() for _, _, entity in links}
    aliases = {entity: [entity.lower()] for entity in sorted(entities)[::3]}
    with xopen(real_data / "wikidata/entities-35k.jsonl.gz") as lines:
        for names in (json.loads(line)["names"] for line in lines):
            aliases |= dict.fromkeys(entities.intersection(names), names)
    assert len(check(prepare, file, write("a.json", items(aliases)), aliases, STEPS)) == 5


def test_a_name_three_hops_away_is_no_span(prepare, write, dump_of):
    pages = {
        "Start": "[[Near]], Middle, Far.",
        "Near": "[[Middle]].",
        "Middle": "[[Far]].",
        "Far": "End.",
    }
    built, _ = prepare(WikipediaSource([write("a.xml", dump_of(pages))], [], STEPS, False))
    assert [span[2] for span in built[0][2]["two_hop"]] == ["Near", "Middle"]


@pytest.mark.parametrize("seed", range(20))
def test_chains_and_cycles_of_redirects(seed):
    targets = np.random.default_rng(seed).integers(0, 5 * seed + 1, 5 * seed + 1)
    expected = [follow(title, dict(enumerate(targets))) for title in range(len(targets))]
    assert resolve(targets).tolist() == expected
