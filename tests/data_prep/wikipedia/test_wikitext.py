import random
import re
import time
import timeit

import mwparserfromhell
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data_prep.wikipedia.dump import Dump
from data_prep.wikipedia.wikitext.cleaner import clean
from data_prep.wikipedia.wikitext.links import Site

SITE = Site({"Datei": "6", "Kategorie": "14", "Hilfe": "12"})


def anchors(wikitext):
    text, links, _, _ = clean(wikitext, SITE)
    return [(text[at : at + len(name)], to) for at, name, to in zip(*links, strict=True)]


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
        ("A [[b| c ]] and [[ d ]].", "A c and d."),
        (
            "It is 10<sup>6</sup> m{{sup|2}} at {{coord|12|19|N|70|1|W}}.",
            "It is 10⁶ m² at 12°19′N 70°1′W.",
        ),
        ("{{coord|1|N|2|E}}\nThe sound {{IPA|[ɬ]}} is rare.", "The sound [ɬ] is rare."),
        ("Let <math>a</math> be in [[St. Ives|St. <math>b</math>]]. It is so.", "It is so."),
        ("Thus\n:<math>a</math>\nwhere <math>a</math> is small.\n\nEnd.", "Thus\nEnd."),
        ("Code:\n for a in b\n   do it\n done\nEnd.", "Code:\nEnd."),
        (
            "; Cel : A sheet to draw on.\n* [http://a.example A site of many words]",
            "Cel: A sheet to draw on.",
        ),
        ("Write &lt;b&gt;a&lt;/b&gt;.\n\nEnd, ({{a}}), here.", "End, here."),
        (
            "It is 3{{frac|1|2}}, 5{{sfrac|4}}, 2{{1/2}} or {{frac|1|2}} of {{cvt|1+1/2|in}}.",
            "It is 3 1/2, 5 1/4, 2 1/2 or 1/2 of 1 1/2 in.",
        ),
        ("At {{val|5|-|6|u=m}} or {{val|3|u=m|up=s}}.", "At 5–6 m or 3 m/s."),
        ("At {{convert|5|,|6|, and|7|m}} or {{cvt|9|±|1|m}}.", "At 5, 6, and 7 m or 9 ± 1 m."),
        ("The ''Iliad'''s hero.\nOf l'''Iliade''.", "The Iliad's hero. Of l'Iliade."),
        ("So '''Ada''' read l'''Iliade''.", "So Ada read l'Iliade."),
        ("'''Ada''''s '''''own''' book'' is ''''''short.", "Ada's own book is short."),
        ("An ''open\nand '''bold line.", "An open and bold line."),
        (
            "A.\n<ref>a</ref> First.\n{{cn}} Second.\n{{anchor|x}} Third.\n[[File:A.png]] Last.",
            "A. First. Second. Third. Last.",
        ),
        ("[[File:A.jpg|thumb|An interval [0, 1) shown]]\nLead.", "Lead."),
        ("[[File:A.jpg|[0, 1) of a [[set]]]][[File:B.jpg|(0, 1] or [2]]]\nLead.", "Lead."),
        (
            "For {{currency|100|GBP}}, {{currency|5|CHF}}, {{£|2}}, {{€|3}}, {{A$|4}}, {{USD|6}}.",
            "For £100, 5 CHF, £2, €3, A$4, US$6.",
        ),
        ("For {{INRConvert|5|c}}, at {{height|ft=6|in=2}}.", "For ₹5 crore, at 6 ft 2 in."),
        ("On {{OldStyleDate|9 May|1900|26 April}} it fell.", "On 9 May 1900 it fell."),
        ("The {{ordinal|3}}, {{ordinal|12}} and {{ordinal|21}}.", "The 3rd, 12th and 21st."),
        ("Of {{CO2}}, {{percentage|1|8}} or {{percentage|1|3|1}}.", "Of CO2, 13% or 33.3%."),
        (
            "By {{ship|HMS|Ajax|22}}, {{HMAS|Perth}}, {{SMS|Emden}}.",
            "By HMS Ajax, HMAS Perth, SMS Emden.",
        ),
        ("In {{Nihongo||東京|Tōkyō}} or {{Nihongo|Kyoto|京都|Kyōto}}.", "In Tōkyō or Kyoto."),
        ("Ada lives. She is {{age|1950|1|1}} years old. She writes.", "Ada lives. She writes."),
        ("Ada (aged {{age|1950|1|1}}) left at {{age|1950|6|2|2000|6|1}}.", "Ada left at 49."),
        ("A. It was {{percentage|1|0}} full.", "A."),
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
        ("In [[თბილისი]], [[élan]]", [("თბილისი", "თბილისი"), ("élan", "Élan")]),
        ("A [[De:Haus]][[EN:Foo]][[Zh-Yue:X]] [[:De:Haus|house]]", []),
        ("[[Re:Zero]], [[CSI: Miami]]", [("Re:Zero", "Re:Zero"), ("CSI: Miami", "CSI: Miami")]),
        ("[[Interval|the set [0, 1)]]", [("the set [0, 1)", "Interval")]),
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


@pytest.mark.parametrize(("opening", "stray"), [("{|\n|x\n{{end}}", "|}"), ("{{a|b", "c}}")])
@pytest.mark.parametrize("before", ["", "{{lost\n"])
def test_marks_do_not_pair_across_a_heading(before, opening, stray):
    text = f"A.\n\n{before}{opening}\n\nB.\n== Life ==\nC{{{{cn}}}}.\n\n{stray}\n\nD."
    assert clean(text, SITE).text == "A.\nB.\nC.\nD."


@pytest.mark.parametrize(
    ("language", "wikitext", "text"),
    [
        (
            "fr",
            "Au {{XIXe siècle}}, Louis {{XIV}} et Paul {{Ier}}, le {{1er|mai}}{{vide}}.",
            "Au XIXe siècle, Louis XIV et Paul Ier, le 1er mai.",
        ),
        ("es", "Del {{siglo|XIX||s}} al {{siglo|II|a}}", "Del siglo XIX al II a. C."),
        ("zh", "北京[[分类:城市]][[分類:首都]]。", "北京。"),
        ("ja", "東京[[カテゴリ:都市]]。", "東京。"),
        ("ru", "Город[[К:Города]] и [[Кино:Фильм]].", "Город и Кино:Фильм."),
        (
            "fr",
            "Né le {{date|14|juillet|1789}} à {{unité|12|km}}.",
            "Né le 14 juillet 1789 à 12 km.",
        ),
        ("fr", "Au {{s-|XIX}}.\n== Voir aussi ==\nAutre.", "Au XIXe siècle."),
        ("de", "Der Berg ({{enS|hill}}).\n== Weblinks ==\nMehr.", "Der Berg (hill)."),
        ("de", "Am {{birth date|1815|12|1}} in {{PAGENAME}}.", "Am 1815-12-01 in Ulm."),
        ("eo", "Longa {{mezuro|12|km}}. Ĝi kuŝas ĉe {{koord|12|30|N}} tie.", "Longa 12 km."),
        ("ltg", "Azars ({{Vol-lv|ezers}}) irā.", "Azars (ezers) irā."),
        ("zh", "这是-{zh-hans:软件;zh-hant:軟體}-（{{a}}）。", "这是软件。"),
        ("en", "A.\n== Literatur ==\nIt is. B {{mezuro|12|km}}.", "A.\nIt is."),
    ],
)
def test_other_editions(language, wikitext, text):
    assert clean(wikitext, Site(language=language), "Ulm").text == text


def test_other_editions_boxes_and_disambiguation():
    box = "{{Ort" + "".join(f"\n|{field}=1" for field in "abcde") + "}}A.{{Begriffsklärung}}"
    assert clean(box, Site(language="de"))[2:] == ("ort", True)
    assert clean(box, Site(language="en"))[2:] == ("", False)


def test_infobox_and_disambiguation():
    page = clean("{{About|a}}{{Infobox_Person <!-- b -->\n|c={{Infobox ship}}}}A.", SITE)
    assert (page.infobox, page.is_disambiguation) == ("person", False)
    assert clean("A may be:{{Place name disambiguation}}", SITE).is_disambiguation
    assert clean("A may be:__DISAMBIG__", SITE).is_disambiguation


@pytest.mark.parametrize(
    "name", ["Italic disambiguation", "Other uses disambiguation", "Needs disambiguation"]
)
def test_templates_about_disambiguation_leave_an_article(name):
    assert not clean(f"{{{{{name}}}}}Ada is a character.", SITE).is_disambiguation


MARKUP = (
    "[[ ]] [ ] {{ }} {| |} | '' <ref> </ref> <!-- --> <nowiki> </nowiki> &amp; &#2; ( ) ; : * = "
    "{{nowrap| {{convert| {{frac {{ill| {{dts|1|13 File:a.jpg http://a.b Oslo é [[a]] [[a| "
    "<math> </math> [[a:b| {{{ }}} -{ }- {{coord| {{x|1 . , &#1; &#10; \1 <table> [http://a.b "
    "''' {{age}} {{percentage|1| {{currency| {{ship| {{ordinal| {{val| {{x}} <sup> </sup> <s> 。 "
    "<math>x</math> <span {{ipa| {{lang|9= {{{a| \3 \6"
)


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(
    st.lists(st.sampled_from([*MARKUP.split(), " ", "\n", "\n\n"]), max_size=40),
    st.sampled_from(["en", "zh"]),
)
def test_any_markup_gives_spans_inside_the_text(marks, language):
    text, links, _, _ = clean("".join(marks), Site(language=language))
    assert not re.search("[\0-\x08]", text)
    reached = 0
    for start, name, target in zip(*links, strict=True):
        assert reached <= start and name and target
        assert text[start : start + len(name)] == name == name.strip()
        reached = start + len(name)


def cost(wikitext, site):
    """This thread's processor time, which other work on the machine does not add to."""
    return min(
        timeit.repeat(lambda: clean(wikitext, site), timer=time.thread_time, repeat=3, number=1)
    )


def test_time_stays_linear_in_broken_and_nested_markup():
    """Sixteen times the input takes 256 times as long if some step is quadratic."""
    draw = random.Random(0)
    marks = [*MARKUP.split(), " ", "\n", "\n\n", "\n*", "\n ", "http://"]
    pairs = [(mark, "") for mark in marks] + [("{{nowrap|", "}}"), ("[[a|", "]]"), ("\n{|", "\n|}")]
    pairs += [("{{\n\n", "\n==\n}}"), ("''a'''b ", ""), ("[[a|[b", "]"), ("({{age}}", "")]
    pairs += [["".join(draw.choices(marks, k=draw.randint(1, 3))) for _ in "ab"] for _ in range(60)]
    for opening, closing in pairs:
        site = Site(language=draw.choice(["en", "zh"]))
        small, large = (cost(f"A {opening * n}x{closing * n}", site) for n in (400, 16 * 400))
        assert large < 64 * small + 0.01, (opening, closing)


@pytest.mark.parametrize(("opening", "closing"), [("{{nowrap|", "}}"), ("[[a|", "]]")])
def test_deep_nesting_spares_the_rest(opening, closing):
    assert clean(f"{opening * 5000}x{closing * 5000}\n\nRest.", SITE).text == "Rest."


def test_shortcuts_other_sites_and_direction_marks_make_no_entity():
    wikitext = "See [[WT:MOS]], [[imdbtitle:1|Film]], [[wikt: foo|foo]] and [[Oslo\u202c|Oslo]]."
    assert anchors(wikitext) == [("Oslo", "Oslo")]


def test_real_anchors_are_the_links_of_a_full_parse(real_data):
    dump = Dump(real_data / "wikipedia/enwiki-table-markup.xml.bz2", False)
    for page in (page for chunk in dump.read_chunks(1) for page in chunk.pages()):
        links = mwparserfromhell.parse(page.text, skip_style_tags=True).filter_wikilinks()
        targets = {str(link.title).split("#")[0].replace("_", " ").strip() for link in links}
        found = set(clean(page.text, dump.site).anchors.targets)
        assert found
        assert found <= {target[:1].upper() + target[1:] for target in targets}
