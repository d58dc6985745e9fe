import bz2
import gzip
import os
from collections import Counter

import pytest

from data_prep.common import compressed
from data_prep.corpus.runtime import chunks
from data_prep.corpus.stages import shards
from data_prep.wikipedia import dump
from data_prep.wikipedia.source import WikipediaSource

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


def test_spans_types_and_report(build, write, dump_of, pieces, report):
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


def test_every_form_of_a_dump_gives_the_same_corpus(
    build, write, dump_of, multistream, tmp_path, monkeypatch
):
    xml, items = dump_of(PAGES), list(PAGES.items())
    write("parts/a.xml-p2.bz2", bz2.compress(dump_of(dict(items[:3]))))
    write("parts/a.xml-p10.bz2", bz2.compress(dump_of(dict(items[3:]))))
    write("parts/a-multistream-index.txt.bz2", bz2.compress(b"1:2:Osk\n"))
    forms = [
        write("a.xml", xml),
        write("a.xml.gz", gzip.compress(xml)),
        write("streams.xml.bz2", bz2.compress(xml[:200]) + bz2.compress(xml[200:])),
        write("multistream.xml.bz2", multistream(xml)),
        tmp_path / "parts",
        tmp_path / "parts/*.bz2",
    ]
    assert [dump.Dump(form, False).is_multistream for form in forms[2:4]] == [False, True]
    expected = build("wikipedia", forms[0]).fingerprint
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 300)
    assert {build("wikipedia", form).fingerprint for form in forms} == {expected}


def test_workers_change_nothing(build, write, dump_of, multistream, monkeypatch, report):
    file = write("a.xml.bz2", multistream(dump_of(PAGES)))
    monkeypatch.setattr(shards, "MIN_SHARD_TOKENS", 5)
    alone = build("wikipedia", file)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1)
    with file.open() as opened:  # Like /dev/stdin, this name means another file in a worker.
        shared = build("wikipedia", f"/dev/fd/{opened.fileno()}", "--workers", 2)
    assert (shared.fingerprint, report(shared)) == (alone.fingerprint, report(alone))


@pytest.mark.parametrize("name", ["cut.xml", "cut.xml.bz2", "cut.xml.gz", "streams.xml.bz2"])
def test_a_cut_off_download(build, write, dump_of, multistream, tmp_path, report, name):
    xml = dump_of(PAGES)
    cut = xml.index(b"It passes")
    contents = {
        "cut.xml": xml[:cut],
        "cut.xml.bz2": bz2.compress(xml[:cut]) + bz2.compress(xml[cut:])[:-30],
        "cut.xml.gz": gzip.compress(xml[:cut])[:-8],
        "streams.xml.bz2": multistream(xml[: xml.rindex(b"<page>", 0, cut)]),
    }
    file = write(name, contents[name])
    with pytest.raises(SystemExit, match=f"{name} is cut short.*--allow-truncated"):
        build("wikipedia", file, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
    kept = report(build("wikipedia", file, "--allow-truncated"))
    assert (kept["articles"], kept["truncated_files"]) == (1, 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("Plain text.", "not a MediaWiki XML dump"),
        ('<!DOCTYPE m [<!ENTITY a "b">]><mediawiki>&a;</mediawiki>', "not a MediaWiki XML dump"),
        ("<mediawiki>\n<page></mediawiki>", "not valid XML.*line 2"),
        ("<mediawiki><page><title>&a;</title></page></mediawiki>", "undefined entity"),
        ("<mediawiki></mediawiki>", "no article"),
    ],
)
def test_what_is_no_dump(build, write, content, message):
    with pytest.raises(SystemExit, match=rf"a\.xml.*{message}"):
        build("wikipedia", write("a.xml", content))


def test_a_page_past_the_limit_is_counted(build, write, dump_of, monkeypatch, report, pieces):
    """C is too long even to be held, and D's history is."""
    assert dump.MAX_PAGE_CHARACTERS > 2 * 2**20  # Wikipedia's own
    monkeypatch.setattr(dump, "MAX_PAGE_CHARACTERS", 10)
    monkeypatch.setattr(dump, "MAX_PAGE_BYTES", 300)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1)
    monkeypatch.setattr(compressed, "_BLOCK", 37)
    pages = {
        "A": "Short.",
        "B": "A good deal longer.",
        "C": "é & " * 900,
        "D": ["Old."] * 90 + ["New."],
    }
    corpus = build("wikipedia", write("a.xml", dump_of(pages)))
    assert report(corpus)["skipped"] == {"too_long": 2}
    assert [piece.text for piece in pieces(corpus)] == ["Short.", "New."]


def test_a_damaged_stream_is_named(build, write, dump_of, multistream):
    content = bytearray(multistream(dump_of(PAGES)))
    content[len(content) // 2] ^= 0xFF
    with pytest.raises(SystemExit, match=r"cannot read .*a\.bz2.*download it again"):
        build("wikipedia", write("a.bz2", bytes(content)))


def test_of_two_pages_with_one_title_the_first_counts(build, write, dump_of, report, pieces):
    files = write("1.xml", dump_of({"A": "First."})), write("2.xml", dump_of({"A": "[[Second]]."}))
    corpus = build("wikipedia", *files)
    assert [piece.text for piece in pieces(corpus)] == ["First."]
    assert report(corpus)["skipped"] == {"duplicate_title": 1}


def test_table_9(build, write, dump_of, report, capsys):
    pages = {"Ada": "Ada met [[Bo]] in Oslo and Kristiania, not in Rome.", "Bo": "Of [[Oslo]]."}
    file = write("a.xml", dump_of(pages | {"Oslo": "Far from [[Rome]]."}))
    names = write(
        "names.jsonl", [{"entity": "Q1", "names": ["Oslo", "Kristiania"], "types": ["city"]}]
    )
    whole = report(build("wikipedia", file, "--wikidata", names))
    rows = {step: [*row.values()][:4] for step, row in whole["steps"].items()}
    assert rows == {"anchors": [3, 4, 1.33, 2], "two_hop": [3, 5, 1.67, 3], "aliases": [3, 6, 2, 4]}
    assert whole["spans"] == {"alias": 1, "anchor": 3, "title": 1, "two_hop": 1}
    assert whole["typed_span_share"] == 0.5
    assert "+ two-hop 3 5 1.7 3" in " ".join(capsys.readouterr().out.split())
    fewer = report(build("wikipedia", file, "--wikidata", names, "--no-two-hop", "--no-aliases"))
    assert fewer["steps"] == {"anchors": whole["steps"]["anchors"]}
    assert report(build("wikipedia", file, "--no-anchors"))["spans"] == {"two_hop": 1}
    with pytest.raises(SystemExit, match="need --wikidata"):
        build("wikipedia", file, "--no-anchors", "--no-two-hop")


def test_a_real_dump_keeps_the_format(build, real_data, roberta, report):
    file = real_data / "wikipedia/enwiki-2020-machine-learning.xml.bz2"
    corpus = build("wikipedia", file)
    counts = report(corpus)
    pages = sum(counts["skipped"].values())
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


def content_export(pages):
    """One part of a mediawiki_content_current export, with the elements that Wikimedia writes."""
    xml = (
        '<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" version="0.11" xml:lang="en">'
        "\n  <siteinfo>\n    <dbname>enwiki</dbname>\n    <case>first-letter</case>\n"
        '    <namespaces>\n      <namespace key="0" case="first-letter" />\n'
        '      <namespace key="1" case="first-letter">Talk</namespace>\n'
        "    </namespaces>\n  </siteinfo>\n"
    )
    for title, texts in pages:
        text, redirect = texts if isinstance(texts, str) else texts[-1], ""
        if text.startswith("-> "):
            text, redirect = f"#REDIRECT [[{text[3:]}]]", f'<redirect title="{text[3:]}" />'
        main = f'<text bytes="{len(text)}" sha1="a1" xml:space="preserve">{text}</text>'
        hidden = '<text bytes="-1" deleted="deleted" />'
        xml += f"""  <page>
    <title>{title}</title>
    <ns>{int(title.startswith("Talk:"))}</ns>
    <id>1</id>{redirect}
    <revision>
      <id>2</id>
      <contributor deleted="deleted" />
      <origin>2</origin>
      <model>wikitext</model>
      {main if text else hidden}
      <content><role>other</role><text bytes="13">Another slot.</text></content>
      <sha1>a1</sha1>
    </revision>
  </page>
"""
    return bz2.compress(f"{xml}</mediawiki>\n".encode())


def test_a_folder_of_wikimedias_content_export(build, write, dump_of, tmp_path, report):
    items = list(PAGES.items())
    for ids, part in {"p2p9": items[:1], "p10p99": items[1:4], "p100p120": items[4:]}.items():
        write(f"enwiki/enwiki-2026-11-01-{ids}.xml.bz2", content_export(part))
    write("enwiki/SHA256SUMS", "a1  enwiki-2026-11-01-p2p9.xml.bz2\n")
    write("enwiki/_SUCCESS", "")
    legacy = build("wikipedia", write("a.xml", dump_of(PAGES)))
    export = build("wikipedia", tmp_path / "enwiki")
    assert (export.fingerprint, report(export)) == (legacy.fingerprint, report(legacy))


@pytest.mark.parametrize("is_wikidata", [False, True])
def test_a_pipe_is_refused_as_a_pipe(build, write, dump_of, tmp_path, is_wikidata):
    os.mkfifo(pipe := tmp_path / "pipe.bz2")
    before = [write("a.xml", dump_of(PAGES)), "--wikidata"] * is_wikidata
    with pytest.raises(SystemExit, match=r"pipe\.bz2 is a pipe.*give the file itself"):
        build("wikipedia", *before, pipe)


def test_a_korean_particle_does_not_hide_a_name(prepare, write, dump_of):
    file = write("a.xml", dump_of({"서울": "[[한국]]의 수도는 크다. 한국은 아시아에 있다."}, "ko"))
    [(_, text, spans)], _ = prepare(WikipediaSource([file], [], ["anchors"], False))
    found = [(text[start:end], source) for start, end, *_, source in spans["anchors"]]
    assert found == [("한국", "anchor"), ("한국", "repeat")]
