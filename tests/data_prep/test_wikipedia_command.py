import bz2
import gzip
import json
from collections import Counter

import pytest

from data_prep import parts, wikipedia

PAGES = {
    "Velmora (city)": "{{Infobox settlement}}'''Velmora''' lies on the [[Osk]]. The Osk is cold.",
    "Osk": "-> Osk stream",
    "Osk stream": "-> Osk River",
    "Blank": "",
    "Osk River": ["Old text.", "{{Infobox river}}It passes [[Nowhere]], [[Ping]] and [[Pong]]."],
    "Ping": "-> Pong",
    "Pong": "-> Ping",
    "Talk:Osk River": "Chatter.",
}


def report(corpus):
    return json.loads((corpus.path / "report.json").read_text())


def test_spans_types_and_report(build, write, dump_of, pieces):
    corpus = build("wikipedia", write("a.xml", dump_of(PAGES)), "--length", 64)
    found = {
        piece.text: [
            (piece.text[s.start : s.end], s.entity, s.types, s.source) for s in piece.spans
        ]
        for piece in pieces(corpus)
    }
    assert found == {
        "Velmora lies on the Osk. The Osk is cold.": [
            ("Velmora", "Velmora (city)", ("settlement",), "title"),
            ("Osk", "Osk River", ("river",), "anchor"),
            ("Osk", "Osk River", ("river",), "repeat"),
        ],
        "It passes Nowhere, Ping and Pong.": [
            ("Nowhere", "Nowhere", (), "anchor"),
            ("Ping", "Ping", (), "anchor"),
            ("Pong", "Ping", (), "anchor"),
        ],
    }
    assert report(corpus)["articles"] == 2
    assert report(corpus)["spans"] == {"anchor": 4, "repeat": 1, "title": 1}
    assert report(corpus)["skipped"] == {"redirect": 4, "other_namespace": 1, "no_text": 1}


def test_every_form_of_a_dump_gives_the_same_corpus(build, write, dump_of, tmp_path):
    xml, items = dump_of(PAGES), list(PAGES.items())
    write("parts/a.xml-p2.bz2", bz2.compress(dump_of(dict(items[:3]))))
    write("parts/a.xml-p10.bz2", bz2.compress(dump_of(dict(items[3:]))))
    write("parts/a-multistream-index.txt.bz2", bz2.compress(b"1:2:Osk\n"))
    forms = [
        write("a.xml", xml),
        write("a.xml.gz", gzip.compress(xml)),
        write("streams.xml.bz2", bz2.compress(xml[:200]) + bz2.compress(xml[200:])),
        tmp_path / "parts",
        tmp_path / "parts/*.bz2",
    ]
    assert len({build("wikipedia", form).fingerprint for form in forms}) == 1


def test_workers_change_nothing(build, write, dump_of, monkeypatch):
    file = write("a.xml", dump_of(PAGES))
    alone = build("wikipedia", file)
    monkeypatch.setattr(parts, "PART_CHARACTERS", 1)
    shared = build("wikipedia", file, "--workers", 2)
    assert (shared.fingerprint, report(shared)) == (alone.fingerprint, report(alone))


@pytest.mark.parametrize("name", ["cut.xml", "cut.xml.bz2"])
def test_a_cut_off_download(build, write, dump_of, tmp_path, name):
    xml = dump_of(PAGES)
    cut = xml.index(b"It passes")
    compressed = bz2.compress(xml[:cut]) + bz2.compress(xml[cut:])[:-30]
    file = write(name, compressed if name.endswith("bz2") else xml[:cut])
    with pytest.raises(SystemExit, match=f"{name} is cut short.*--allow-truncated"):
        build("wikipedia", file, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
    kept = report(build("wikipedia", file, "--allow-truncated"))
    assert (kept["articles"], kept["skipped"]["truncated_file"]) == (1, 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("Plain text.", "not a MediaWiki XML dump"),
        ('<!DOCTYPE m [<!ENTITY a "b">]><mediawiki>&a;</mediawiki>', "not a MediaWiki XML dump"),
        ("<mediawiki>\n<page></mediawiki>", "not valid XML.*line 2"),
        ("<mediawiki></mediawiki>", "no article"),
    ],
)
def test_what_is_no_dump(build, write, content, message):
    with pytest.raises(SystemExit, match=rf"a\.xml.*{message}"):
        build("wikipedia", write("a.xml", content))


def test_a_page_past_the_limit_is_counted(build, write, dump_of, monkeypatch):
    monkeypatch.setattr(wikipedia, "MAX_PAGE_CHARACTERS", 10)
    file = write("a.xml", dump_of({"A": "Short.", "B": "A good deal longer."}))
    assert report(build("wikipedia", file))["skipped"] == {"too_long": 1}


def test_a_real_dump_keeps_the_format(build, real_data, roberta):
    file = real_data / "wikipedia/enwiki-2020-machine-learning.xml.bz2"
    corpus = build("wikipedia", file)
    counts = report(corpus)
    pages = sum(n for why, n in counts["skipped"].items() if not why.startswith("span_"))
    assert counts["articles"] + pages == bz2.decompress(file.read_bytes()).count(b"<page>")
    rows = [*corpus.rows("train"), *corpus.rows("validation")]
    assert len(corpus.rows("validation")) > 0
    assert (
        counts["tokens"] == sum((row.segments > 0).sum() for row in rows) >= 0.97 * 512 * len(rows)
    )

    mentions, special = Counter(), set(roberta.all_special_ids)
    for row in rows:
        assert (row.tokens[row.segments == 0] == roberta.pad_token_id).all()
        for segment in range(1, row.segments.max() + 1):
            first, *inner, last = row.tokens[row.segments == segment].tolist()
            assert (first, last) == (0, 2) and special.isdisjoint(inner)
        spans = row.span_ids.max() + 1
        assert (row.span_entities[spans:] == -1).all() and (row.span_classes[spans:] == -1).all()
        reached = 0
        for number in range(spans):
            (at,) = (row.span_ids == number).nonzero()
            assert reached <= at[0] == at[-1] - len(at) + 1
            assert special.isdisjoint(row.tokens[at].tolist())
            reached = at[-1] + 1
            if row.span_classes[number] >= 0:
                mentions[row.span_classes[number], row.span_entities[number], *row.tokens[at]] += 1

    table, listed = corpus.table(), Counter()
    for number in range(len(table.class_starts) - 1):
        names = range(*table.class_starts[number : number + 2])
        if len(set(table.entities[names])) > 1:
            for i in names:
                tokens = table.pieces[table.piece_starts[i] : table.piece_starts[i + 1]]
                count = table.mentions_before[i + 1] - table.mentions_before[i]
                listed[number, table.entities[i], *tokens] = count
    assert len(mentions) > 1000
    assert listed == mentions
