import gzip

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data_prep.common.errors import UserError
from data_prep.documents import names
from data_prep.documents.names import EntityRecord
from data_prep.matching import candidate_filter
from data_prep.matching.rolling_hash import MAX_NAME_CHARACTERS, HashedTexts, name_keys
from data_prep.matching.spans import Spans, choose


def find(text, listed, given=(), language="en"):
    """The text stands between two others, into which no match may reach."""
    hashed = HashedTexts([text, text, text])
    keys = name_keys(list(listed), language)
    starts, ends, found = candidate_filter.candidates(
        hashed, candidate_filter.make([keys], len(listed))
    )
    known = np.isin(found, keys.whole) & (starts // len(text) == 1)
    matches = Spans.of(starts[known], ends[known], starts[known], "name")
    first, last = np.array(given, int).reshape(-1, 2).T + len(text)
    chosen = choose(Spans.of(first, last, first, "given"), matches)
    return list(zip(chosen.starts - len(text), chosen.ends - len(text), strict=True))


def find_slowly(text, listed, anchor):
    found, at = [anchor], 0
    while at < len(text):
        ends = [
            end
            for end in range(at + 2, len(text) + 1)
            if text[at:end] in listed
            and any(c.isalnum() for c in text[at:end])
            and not (text[:at][-1:].isalnum() or text[end:][:1].isalnum())
            and (end <= anchor[0] or at >= anchor[1])
        ]
        if ends:
            found.append((at, max(ends)))
        at = max(ends, default=at + 1)
    return sorted(found)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.text("xXé😀 -", min_size=12, max_size=30), st.data())
def test_matches_equal_a_plain_search(text, data):
    cuts = data.draw(st.lists(st.tuples(st.integers(0, 11), st.integers(1, 6)), max_size=20))
    listed = {text[start : start + size].strip() for start, size in cuts}
    start = data.draw(st.integers(0, 10))
    anchor = start, start + 2
    assert find(text, listed, [anchor]) == find_slowly(text, listed, anchor)


def test_stop_words_characters_and_punctuation_are_not_names():
    assert find("It is X ... US", ["It", "is", "X", "...", "US"]) == [(12, 14)]


def test_stop_words_are_those_of_the_language():
    assert find("Die Most", ["Die", "Most"], language="de") == [(4, 8)]
    assert find("Die Most", ["Die", "Most"], language="en-GB") == [(0, 3)]


def test_a_script_without_spaces_has_a_boundary_at_every_sign():
    assert find("他在北京用Linux工作", ["北京", "Linux", "Lin"], language="zh") == [(2, 4), (5, 10)]


@pytest.mark.parametrize(
    ("text", "name", "count"),
    [
        ("한국은 한국이 한국에서는 한국으로부터 한국이다. 한국과의", "한국", 6),
        ("한국어 한국인은 대한국 한국는", "한국", 0),
        ("서울로 서울을 서울까지도", "서울", 3),
        ("전문가", "전문", 0),
        ("NASA는 NASA가 NASA의", "NASA", 3),
        ("홋카이도는 홋카이도에", "홋카이도", 2),
        ("경기도 고양시는", "경기도 고양시", 1),
        ("ومصر بمصر وبمصر عصر", "مصر", 3),
        ("בחיפה ומחיפה שבחיפה", "חיפה", 3),
        ("מים", "ים", 0),
    ],
)
def test_a_name_is_found_beside_the_particles_of_its_word(text, name, count):
    assert [text[start:end] for start, end in find(text, [name])] == [name] * count


def test_a_name_whose_end_makes_a_particle_with_what_follows_is_found():
    assert find("김정으로", ["김정으"]) == [(0, 3)]


def test_a_name_past_the_limit_is_not_matched():
    name = ("ab " * MAX_NAME_CHARACTERS)[: MAX_NAME_CHARACTERS - 1] + "c"
    assert find(name, [name]) == [(0, MAX_NAME_CHARACTERS)]
    assert find(name + "d", [name + "d"]) == []


def test_a_no_break_space_is_a_space():
    assert find("New\xa0York, Old Town", ["New York", "Old\xa0Town"]) == [(0, 8), (10, 18)]


def test_a_shorter_name_counts_when_the_longer_ends_inside_a_word():
    assert find("New Yorker", ["New York", "New"]) == [(0, 3)]


ASPIRIN = EntityRecord("Aspirin", ("drug",))
EXPECTED = {"Aspirin": ASPIRIN, "ASA": ASPIRIN, "Ecotrin": ASPIRIN}
EXPECTED["Gout"] = EntityRecord("Gout", ())
TABLE = "name,type,aliases\nAspirin,drug,ASA|Ecotrin\nGout,,\n"


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("a.csv", TABLE),
        ("a.txt", TABLE),
        ("a.TSV", TABLE.replace(",", "\t")),
        ("a.csv", "\ufeff" + TABLE.replace(",", ";").replace("\n", "\r\n\r\n")),
        ("a.csv", "My list,,\n\n" + TABLE.replace("name,type", '"Name", TYPE')),
        ("a.csv", 'Synonyms,Note,Name,Label\n"ASA, Ecotrin",x,Aspirin,drug\n,,Gout\n,,,\n'),
        ("a.csv", "name,type,aliases\nAspirin,drug,ASA,Ecotrin\nGout"),
        ("a.csv.gz", gzip.compress(TABLE.encode(), mtime=0)),
        (
            "a.jsonl",
            [{"name": "Aspirin", "type": "drug", "aliases": ["ASA", "Ecotrin"]}, {"name": "Gout"}],
        ),
        (
            "a.jsonl",
            [{"Name": "Aspirin", "TYPE": "drug", "Synonyms": ["ASA", "Ecotrin"]}, {"name": "Gout"}],
        ),
        (
            "a.jsonl",
            [{"name": "Aspirin", "label": "drug", "aliases": "ASA|Ecotrin"}, {"pattern": "Gout"}],
        ),
        ("a.json", '[{"name": "Aspirin", "type": "drug", "aka": "ASA; Ecotrin"},\n "Gout"]'),
    ],
    ids=range(12),
)
def test_every_form_of_a_list_reads_the_same(write, file, content):
    assert names.read(write(file, content)) == EXPECTED


@pytest.mark.parametrize(
    ("content", "entity"),
    [
        ("term,label\nAspirin,DRUG", "Aspirin"),
        ("entity,label\nAspirin,DRUG", "Aspirin"),
        ("text,label\nAspirin,DRUG", "Aspirin"),
        ("title,name,type\nPainkiller,Aspirin,DRUG", "Aspirin"),
        ("Full name,Title,Type\nAspirin,Painkiller,DRUG", "Aspirin"),
        ("pmid,title,author,type\n1,Aspirin,Moe,DRUG", "Aspirin"),
        ("name,label,type\nAspirin,Painkiller,DRUG", "Aspirin"),
        ("id,preferred_label,type,synonyms\nD1,Aspirin,DRUG,", "D1"),
        ("entity,label,type\nD1,Aspirin,DRUG", "D1"),
        ("entity,id,label\nAspirin,D1,DRUG", "D1"),
    ],
)
def test_one_column_holds_the_names(write, content, entity):
    assert names.read(write("a.csv", content)) == {"Aspirin": EntityRecord(entity, ("DRUG",))}


def test_quotation_marks_between_tabs_are_text(write):
    table = 'name\taliases\n"Weird Al" Yankovic\t"Al\n"Oslo"\t"The ""Tiger"" City"\n'
    expected = {'"Weird Al" Yankovic', '"Al', "Oslo", 'The "Tiger" City'}
    assert set(names.read(write("a.tsv", table))) == expected
    assert set(names.read(write("b.tsv", 'name\n"Al" Moe, Jr.\n'))) == {'"Al" Moe, Jr.'}


def test_a_name_a_line_keeps_its_commas(write):
    assert set(names.read(write("a.txt", "Paris, Texas\n\n Oslo \n"))) == {"Paris, Texas", "Oslo"}


@pytest.mark.parametrize("file", ["a.csv", "a.tsv", "a.txt"])
@pytest.mark.parametrize(
    "listed", ["Oslo Madrid Name Paris", "Oslo Name Paris", "Oslo Madrid name Title Paris"]
)
@pytest.mark.parametrize("between", ["\n", "\n\n"])
def test_a_name_that_looks_like_a_heading_hides_no_other(write, file, listed, between):
    assert list(names.read(write(file, listed.replace(" ", between)))) == listed.split()


@pytest.mark.parametrize("top", ["Name", "\nName", "My list\nname", "My list\n2020\n\nName"])
def test_a_lone_heading_is_no_name(write, top):
    assert list(names.read(write("a.csv", f"{top}\nOslo\nParis"))) == ["Oslo", "Paris"]


def test_a_name_beats_an_alias(write):
    assert names.read(write("a.csv", "name,aliases\nRome,Oslo\nOslo,\n"))["Oslo"].entity == "Oslo"


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("a.csv", "Aspirin,drug\n", "no header"),
        ("a.csv", "name,type\nParis, Texas,city\n", "line 2: more cells"),
        ("a.csv", 'name,type\n"Paris,city\nOslo,city\n', "several lines"),
        ("a.csv", 'name,aliases\nRome,\nParis,"Paname\nOslo,x\n', "line 3: a quotation mark"),
        ("a.csv", 'name,aliases\nParis,"Paname\nOslo,"x"\n', "line 2.*quotation marks"),
        ("a.csv", "id,drug,type\nD1,Aspirin,drug\n", "none of the columns id, drug, type"),
        ("a.txt", "drug,type,synonyms\nAspirin,drug,ASA\n", "none of the columns"),
        ("a.csv", "entity,drug\nQ18216,Aspirin\n", "ids, such as Q18216"),
        ("a.csv", "entity,label\nQ90,Paris\n", "ids, such as Q90"),
        ("a.csv", "id,drug,label\nD1,Aspirin,DRUG\n", "`label` or `drug`"),
        ("a.csv", "Author,Title\nOrla Venmark,Engineer\n", "`title` or `author`"),
        ("a.csv", "Title,Last name\nEngineer,Venmark\n", "`title` or `last name`"),
        ("a.txt", "\n", "no name"),
        ("a.txt", "Malmö".encode("latin-1"), "UTF-8"),
        ("a.jsonl", [{"name": {"en": "Oslo"}}], "line 1: the name is not text"),
        ("a.jsonl", [{"entity": "Q1"}], "line 1: .* ids, such as Q1"),
    ],
)
def test_a_bad_list_is_named(write, file, content, message):
    with pytest.raises(UserError, match=f"{file}.*{message}"):
        names.read(write(file, content))


def test_a_real_list(real_data):
    records = names.read(real_data / "wikidata/entities-35k.jsonl.gz")
    assert records["Planet Earth"] == EntityRecord("Q2", ("Q3504248",))
