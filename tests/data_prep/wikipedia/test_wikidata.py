import bz2
import gzip
import json

import pytest

from data_prep.common.errors import UserError
from data_prep.corpus.runtime import chunks
from data_prep.wikipedia import items
from data_prep.wikipedia.source import WikipediaSource
from data_prep.wikipedia.wikitext.links import Site

PAGES = {
    "Trip": "[[Oslo]] or Kristiania, [[Osk]] or Oskelva, [[Rain]], [[Ulm]] or Ulma. Osloo.",
    "Ulm": "{{Infobox town}}Text.",
}


def claim(value, rank="normal"):
    snak = {"snaktype": value} if isinstance(value, str) else {"datavalue": {"value": value}}
    return {"mainsnak": snak, "rank": rank}


def item(number, title, **fields):
    sitelinks = {"dewiki": {"title": "Anderes"}, "enwiki": {"title": title}}
    return {"type": "item", "id": f"Q{number}", "claims": [], "sitelinks": sitelinks} | fields


ENTITIES = [
    item(
        1,
        "Oslo",
        labels={"en": {"value": "Oslo"}, "fi": {"value": "Osloo"}},
        aliases={"en": [{"value": "Kristiania"}, {"value": "or"}]},
        claims={
            "P31": [claim({"id": "Q9"}, "deprecated"), claim("somevalue"), claim({"id": "Q515"})],
            "P279": [claim({"id": "Q8"})],
            "P17": [claim("novalue")],
        },
    ),
    {"type": "property", "id": "P1", "labels": {"en": {"value": "enwiki"}}},
    {"type": "lexeme", "id": "L1", "lemmas": {"en": {"value": "enwiki"}}, "claims": []},
    item(
        2,
        "Osk",
        labels={"mul": {"value": "Oskelva"}},
        aliases=[],
        claims={"P31": [claim({"numeric-id": 4022})]},
    ),
    item(3, "Rain", labels=[], claims={"P31": [claim("novalue")], "P279": [claim({"id": "Q7"})]}),
    {"type": "item", "id": "Q4", "labels": {"en": {"value": "enwiki"}}, "sitelinks": []},
]
LINES = [json.dumps(entity) for entity in ENTITIES]
ARRAY = ("[\n" + ",\n".join(LINES) + "\n]\n").encode()
EXPECTED = [
    ("Oslo", "Oslo", ["Q515"]),
    ("Kristiania", "Oslo", ["Q515"]),
    ("Osk", "Osk", ["Q4022"]),
    ("Oskelva", "Osk", ["Q4022"]),
    ("Rain", "Rain", ["Q7"]),
    ("Ulm", "Ulm", ["town"]),
]


@pytest.fixture
def spans(prepare, write, dump_of):
    """Of the first page."""

    def run(*wikidata, pages=PAGES, language="en", allow_truncated=False):
        dump = write("a.xml", dump_of(pages, language))
        source = WikipediaSource([dump], list(wikidata), ["anchors", "aliases"], allow_truncated)
        _, text, after = prepare(source)[0][0]
        return [
            (text[start:end], entity, types) for start, end, entity, types, _ in after["aliases"]
        ]

    return run


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("all.json.bz2", bz2.compress(ARRAY)),
        ("all.json.gz", gzip.compress(ARRAY, mtime=0)),
        ("all.json", "[\r\n" + ",\r\n".join(LINES) + ",\r\n]"),
        ("all.jsonl", "\ufeff" + "\n\n".join(LINES)),
    ],
    ids=range(4),
)
def test_every_form_of_the_dump(spans, write, monkeypatch, name, content):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 50)
    assert spans(write(name, content)) == EXPECTED


def test_the_dump_is_read_once_and_its_extract_serves_alone(spans, write, cache, monkeypatch):
    file = write("all.json", ARRAY)
    spans(file)
    (extract,) = cache.iterdir()
    monkeypatch.delattr(items, "read_chunks")
    assert spans(file) == spans(extract) == EXPECTED
    with pytest.raises(UserError, match=r"was made for enwiki.*dewiki"):
        spans(extract, language="de")


def test_another_edition_takes_its_own_pages_and_names(spans, write):
    entity = item(1, "Other", aliases={"de": [{"value": "Fremdname"}], "en": [{"value": "Second"}]})
    found = spans(
        write("a.json", [entity]), pages={"A": "[[Anderes]], Fremdname, Second."}, language="de"
    )
    assert [name for name, _, _ in found] == ["Anderes", "Fremdname"]


def test_a_listed_entity_goes_to_the_page_that_most_of_its_names_lead_to(spans, write):
    pages = {"Trip": "[[Gaia]], [[Earth]] or Sol III.", "Terra": "-> Earth"}
    listed = [
        {"entity": "Q7", "names": ["earth", "soil"], "types": ["matter"]},
        {"entity": "Q2", "names": ["Gaia", "Earth", "Sol III", "Terra"], "types": ["planet"]},
    ]
    assert spans(write("a.jsonl", listed), pages=pages) == [
        ("Gaia", "Gaia", []),
        ("Earth", "Earth", ["planet"]),
        ("Sol III", "Earth", ["planet"]),
    ]


def test_a_list_adds_to_a_dump(spans, write):
    table = write("names.csv", "name,type,aliases\nUlm,city,Ulma\n")
    ulm = [("Ulm", "Ulm", ["city"]), ("Ulma", "Ulm", ["city"])]
    assert spans(write("all.json", ARRAY), table) == EXPECTED[:-1] + ulm


@pytest.mark.parametrize("end", [-3, -20])
def test_a_dump_that_is_cut_short(spans, write, cache, end):
    file = write("all.json", ARRAY[:end])
    with pytest.raises(UserError, match=r"all\.json is cut short"):
        spans(file)
    assert spans(file, allow_truncated=True) == EXPECTED
    assert not list(cache.iterdir())


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", ARRAY.replace(b'"Q3",', b'"Q3"'), "line 6"),
        ("a.json", json.dumps(ENTITIES), "one entity per line"),
        ("a.ttl", "wd:Q1 a wikibase:Item .", "neither"),
        ("a.json.bz2", bz2.compress(ARRAY)[:-9], "cut short"),
        ("a.parquet", "PAR1", "not a complete extract"),
    ],
    ids=range(5),
)
def test_what_is_wrong_is_named(spans, write, name, content, message):
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        spans(write(name, content))


@pytest.mark.parametrize(
    "name", [pytest.param("wikidata-2015-1000", marks=pytest.mark.slow), "wikidata-slice-100"]
)
def test_real_dumps_against_a_plain_reading(real_data, name):
    file = real_data / f"wikidata/{name}.json.bz2"
    expected = []
    for line in bz2.decompress(file.read_bytes()).splitlines()[1:-1]:
        entity = json.loads(line.rstrip(b","))
        if "enwiki" in entity.get("sitelinks", []):
            labels, aliases, claims = (
                entity.get(key) or {} for key in ("labels", "aliases", "claims")
            )
            terms = [labels.get("en"), *aliases.get("en", [])]
            p31, p279 = (
                {
                    f"Q{each['mainsnak']['datavalue']['value']['numeric-id']}"
                    for each in claims.get(name, [])
                    if each["rank"] != "deprecated" and each["mainsnak"]["snaktype"] == "value"
                }
                for name in ("P31", "P279")
            )
            names = {term["value"] for term in terms if term}
            expected.append(([entity["sitelinks"]["enwiki"]["title"]], names, p31 or p279))
    found = (each for chunk in items.read_chunks(file, Site(), 2) for each in chunk.items())
    assert [(each.titles, set(each.names), set(each.types)) for each in found] == expected
    assert len(expected) > 50
