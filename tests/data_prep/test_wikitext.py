import re

import mwparserfromhell
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data_prep import dump
from data_prep.links import Site
from data_prep.wikitext import clean

SITE = Site({"Datei": "6", "Kategorie": "14", "Hilfe": "12"})


def anchors(wikitext):
    cleaned = clean(wikitext, SITE)
    return [(cleaned.text[span.start : span.end], span.entity) for span in cleaned.anchors]


@pytest.mark.parametrize(
    ("wikitext", "text"),
    [
        (
            "It is {{convert|12|km|mi}} long, with {{formatnum:4200}} people.",
            "It is 12 km long, with 4200 people.",
        ),
        ("From {{cvt|3|to|5|m|ft|0}} or {{convert|6|ft|2|in|m}}.", "From 3 to 5 m or 6 ft 2 in."),
        ("Born {{birth date|1815|12|10|df=y}}.", "Born 10 December 1815."),
        ("{{As of|2020|5}}, {{nowrap|a {{lang|fr|gare}}}} stood.", "As of May 2020, a gare stood."),
        ("Ada ({{IPA|eɪdə}}; born 1815) wrote.", "Ada (born 1815) wrote."),
        ("Ada ({{IPA|x}}, {{respell|y}}) wrote {{cn}}.", "Ada wrote."),
        ("Ada (born 1815; {{IPA|x}}) wrote.", "Ada (born 1815) wrote."),
        ("Ships.[[Category:Ships]][[de:Haus]][[Kategorie:Schiff|S]][[zh-yue:X]]", "Ships."),
        ("[[File:A.jpg|thumb|200px|A [[cat]]]]Text.", "Text."),
        ("[[Image:A.png|A\n* [http://a.example b]]][[Bild:B.JPG|mini|x]][[Datei:C]]Text.", "Text."),
        ("A<ref name=a>b {{c}}</ref> d<ref name=a/> <math>{{x}</math> e.", "A d e."),
        ("A.\n<gallery>\nB.jpg|c\n</gallery>\n{|\n|x\n{|\n|y\n|}\nz\n|}\nD.", "A.\nD."),
        ("A.<table><tr><td>x<table><td>y</table>z</table>\nD.", "A.\nD."),
        ("'''Bold''' and ''open italics\n\nNext.", "Bold and open italics\nNext."),
        ("A&nbsp;&amp; <b>b</b><br>c<!-- d --> 1 < 2.__NOTOC__", "A & b c 1 < 2."),
        ("Type <nowiki>[[a]] {{b}}</nowiki> here.", "Type [[a]] {{b}} here."),
        ("See [https://a.example the site][https://b.example].", "See the site."),
        ("A\nline.\n== Life ==\nB.\n== See also ==\nC.\n=== Sub ===\nD.", "A line.\nB."),
        ("A:\n* Oslo\n* It rains.\n* Moe, A. (1990). A Book of Rain.", "A:\nIt rains."),
        ("A [[wikt:word|word]] and [[Hilfe:X|help]].", "A word and help."),
    ],
)
def test_text(wikitext, text):
    assert clean(wikitext, SITE).text == text


@pytest.mark.parametrize(
    ("wikitext", "expected"),
    [
        ("[[Star Trek: Voyager]]", [("Star Trek: Voyager", "Star Trek: Voyager")]),
        ("[[bus]]es and [[bus]]<nowiki/>es", [("buses", "Bus"), ("bus", "Bus")]),
        ("[[paris#History|the city]]", [("the city", "Paris")]),
        ("[[new_york]]", [("new_york", "New york")]),
        ("😀 &amp; [[AT&amp;T| ''AT&amp;T'' ]]", [("AT&T", "AT&T")]),
        ("{{nowrap|[[Oslo|the capital]]}}", [("the capital", "Oslo")]),
        ("[[#Life|below]] [[:Category:A|those]] [[File:A.jpg|[[cat]]]]", []),
    ],
)
def test_anchors(wikitext, expected):
    assert anchors(wikitext) == expected


@pytest.mark.parametrize(
    "broken",
    ["{{cite|a=b", "\n{| class=x\n|-\n| a\n\n| b", "<ref>a", "<!-- a", "[[a|b", "a}} b]]", "''"],
)
def test_what_is_never_closed_costs_one_paragraph(broken):
    text = f"First.\n\nBroken {broken}\n\nLast{{{{cn}}}} [[one]].<ref>b</ref>\n{{|\n|c\n|}}"
    assert re.fullmatch(r"First\.\n(Broken\n)?Last one\.", clean(text, SITE).text)


def test_infobox_and_disambiguation():
    page = clean("{{About|a}}{{Infobox_Person <!-- b -->\n|c={{Infobox ship}}}}A.", SITE)
    assert (page.infobox, page.is_disambiguation) == ("person", False)
    assert clean("A may be:{{Place name disambiguation}}", SITE).is_disambiguation


MARKUP = (
    "[[ ]] [ ] {{ }} {| |} | '' <ref> </ref> <!-- --> <nowiki> </nowiki> &amp; &#2; ( ) ; : * = "
    "{{nowrap| {{convert| {{frac {{ill| {{dts|1|13 File:a.jpg http://a.b Oslo é [[a]] [[a|"
)


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.lists(st.sampled_from([*MARKUP.split(), " ", "\n", "\n\n"]), max_size=40))
def test_any_markup_gives_spans_inside_the_text(marks):
    text, spans, _, _ = clean("".join(marks), SITE)
    assert not re.search("[\0-\x08]", text)
    reached = 0
    for span in spans:
        assert reached <= span.start < span.end <= len(text)
        assert text[span.start : span.end] == text[span.start : span.end].strip()
        reached = span.end


@pytest.mark.parametrize(("opening", "closing"), [("{{nowrap|", "}}"), ("[[a|", "]]")])
def test_deep_nesting_spares_the_rest(opening, closing):
    assert clean(f"{opening * 5000}x{closing * 5000}\n\nRest.", SITE).text == "Rest."


@pytest.mark.parametrize("name", ["enwiki-2016", "enwiki-table-markup", "ltgwiki-2017"])
def test_real_pages_keep_no_markup(real_data, name):
    pages = dump.pages(real_data / f"wikipedia/{name}.xml.bz2")
    text = "\n".join(clean(p.text, p.site).text for p in pages if p.is_article and not p.redirect)
    remains = re.findall(r"\[\[|\]\]|\{\{|\}\}|''|<ref|&nbsp|thumb\||\dpx|\([;,]|\(\)|==", text)
    assert len(text.split()) > 10_000
    assert len(remains) / len(text.split()) < 5e-5, remains


def test_real_anchors_are_the_links_of_a_full_parse(real_data):
    for page in dump.pages(real_data / "wikipedia/enwiki-table-markup.xml.bz2"):
        links = mwparserfromhell.parse(page.text, skip_style_tags=True).filter_wikilinks()
        targets = {str(link.title).split("#")[0].replace("_", " ").strip() for link in links}
        found = {span.entity for span in clean(page.text, page.site).anchors}
        assert found
        assert found <= {target[:1].upper() + target[1:] for target in targets}
