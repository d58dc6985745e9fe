"""Wikitext gives the right sentence or none. Every sample is model-written."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import dropped_sentences
from data_prep.corpus.runtime import chunks
from data_prep.wikipedia.wikitext.cleaner import clean
from data_prep.wikipedia.wikitext.gaps import Losses
from data_prep.wikipedia.wikitext.links import Site


def cleaned(wikitext, language="en"):
    losses = Losses()
    return clean(wikitext, Site(language=language), losses=losses).text, losses


@pytest.mark.parametrize(
    ("language", "wikitext", "text"),
    [
        ("en", "10<sup>&minus;3</sup> grams", "10⁻³ grams"),
        ("en", "10<SUP>&#8722;3</SUP>, 10{{sup|-3}}, 10<sup>{{minus}}3</sup>", "10⁻³, 10⁻³, 10⁻³"),
        ("en", "2<sup>''n''&minus;1</sup>, 10<sup>1.5</sup>", "2^(n−1), 10^1.5"),
        ("en", "10<sup>[[Googol|100]]</sup>, 5<sup>th</sup>", "10^100, 5th"),
        ("en", "an L<sup>[[Norm|1]]</sup> norm<sup>[2]</sup>", "an L^1 norm"),
        ("en", "101<sub>2</sub>, 1<sup>1</sup>/<sub>2</sub>", "101₂, 1¹/₂"),
        ("en", '<span style="display: none">0</span>5 cups', "5 cups"),
        ("en", "in 1990{{endash}}95, 1990{{En-dash}}95", "in 1990–95, 1990–95"),
        ("en", "in B{{music|flat}} major or F{{sharp}}", "in B♭ major or F♯"),
        ("en", "{{lang|2=la gare|1=fr}}", "la gare"),
        ("en", "{{convert|2=km|1=12}}, {{nowrap|1=a = b}}", "12 km, a = b"),
        ("en", "{{w|hydroelectricity|two power stations}}", "two power stations"),
        ("en", "{{ill|de|Ida Vell|Ida Fell}}, {{ill|Ida Vell|de|lt=Ida}}", "Ida Vell, Ida"),
        ("en", "born on {{birthdate|1931|5|4}} in Oslo", "born on 4 May 1931 in Oslo"),
        ("en", "{{birth date|year=1931|month=5|day=4}}", "4 May 1931"),
        ("en", "{{circa|1900|1910}}, {{reign|1900|1910}}", "c. 1900–1910, r. 1900–1910"),
        ("en", "Its name is {{native name|cy|Afon Teg}} today.", "Its name is Afon Teg today."),
        ("en", "{{frac|a+b|2}}, {{sqrt|x+1}}, {{chem|SO|4|2-}}", "(a+b)/2, √(x+1), SO4²⁻"),
        ("en", "{{track gauge|1435mm}}, {{{size|5}}}", "1435mm, 5"),
        ("en", "shut in May<h3>Later years</h3>It opened", "shut in May Later years It opened"),
        ("en", "one<dd>two</dd>three<center>four</center>", "one two three four"),
        ("en", "The value is <math>3</math>.", "The value is 3."),
        ("en", "The set <math>\\{x\\}</math> is small.", "The set is small."),
        ("fr", "{{-s|III|e}}", "IIIe siècle av. J.-C."),
        ("fr", "{{s|I|er}}, {{-s2|IV|III}}", "Ier siècle, IVe et IIIe siècles av. J.-C."),
        ("fr", "{{unité|3|e=6|t}}", "3×10⁶ t"),
        ("fr", "{{unité|3|m|2}}, {{unité|3|à=5|km}}", "3 m², 3 à 5 km"),
        ("fr", "{{Date de décès|21|septembre|1936|11|novembre|1866}}", "21 septembre 1936"),
        ("fr", "{{date|4|5|1931|en sport}}, {{date|4|5|-44}}", "4 mai 1931, 4 mai 44 av. J.-C."),
        ("fr", "avec {{Lien|langue=en|trad=Ida Vell|fr=Ida Vell}} à Lyon", "avec Ida Vell à Lyon"),
        ("es", "el {{fecha|4|5|1931}}", "el 4 de mayo de 1931"),
        ("it", "di {{M|3|e=6|ul=t}} e {{M|3|k|m}}", "di 3×10⁶ t e 3 km"),
        ("pt", "{{PBPE|Camiseta|t-shirt}} é uma camisa.", "Camiseta é uma camisa."),
        ("ru", "с {{нп3|Ида Велл|Идой|en|Ida Vell}}", "с Идой"),
        ("sr", "-{New Harbour}-", "New Harbour"),
        ("sr", "-{R|Oslo}- и -{sr-ec:Рим;sr-el:Rim}--{H|a=>sr:b}-", "Oslo и Рим"),
    ],
)
def test_known_markup_keeps_its_meaning(language, wikitext, text):
    assert cleaned(wikitext, language) == (text, Losses())


@pytest.mark.parametrize(
    ("sentence", "cause"),
    [
        ("It earned {{PKRConvert|12|b}} last year.", "pkrconvert"),
        ("{{Odd|Ida}} is a painter.", "odd"),
        ("{{Odd|Sir}} Ida is a painter.", "odd"),
        ("It ran in 1990{{odd}}95.", "odd"),
        ("It had 1,{{odd|200}} people.", "odd"),
        ("She met Dr. {{odd|Vell}} in the U.S. Army in May.", "odd"),
        ("It is [[Oslo|the {{odd}} city]].", "odd"),
        ("It is {{nowrap|{{convert|{{odd}}|km}}}} long.", "odd"),
        ("It had\n{{odd}}\npeople.", "odd"),
        ("It cost 5\n{{odd}}\nDollars.", "odd"),
        ("It lies in [[Oslo]]\n{{odd}}\nNorway.", "odd"),
        ("It was sold to\n{{odd|a\n|b=c}}\nLimited in May.", "odd"),
        ("It is {{#expr:1+2}} long.", "#expr"),
        ("It is {{{1}}} long.", "{{{"),
        ("It is in B{{music|odd}} major.", "music"),
        ("The track is {{railgauge|sg}} wide.", "railgauge"),
        ("It is {{convert|3|km|disp=number}} miles long.", "convert"),
        ("It is <s>not</s> true.", "<s>"),
        ("It holds <chem>H2O</chem> too.", "<chem>"),
    ],
)
def test_unknown_text_costs_its_sentence_and_is_counted(sentence, cause):
    text, losses = cleaned(f"It rains. {sentence} The [[sun]] shines.")
    assert text == "It rains. The sun shines."
    assert (losses.sentences, losses.causes) == (1, {cause: 1})


@pytest.mark.parametrize(
    ("language", "wikitext", "text"),
    [
        ("de", "Am 4. Mai kam {{Seltsam}} heim. Es regnet.", "Es regnet."),
        ("de", "{{As of|2020}} lebt sie dort. Es regnet.", "Es regnet."),
        ("fr", "Il pleut. Il a {{PKR|12|m}} ici.", "Il pleut."),
        ("ja", "東京は{{謎}}にある。雨が降る。", "雨が降る。"),
        ("ko", "비가 온다. {{모름}}은 크다.", "비가 온다."),
    ],
)
def test_the_rule_holds_in_other_editions(language, wikitext, text):
    found, losses = cleaned(wikitext, language)
    assert (found, losses.sentences) == (text, 1)


@pytest.mark.parametrize(
    "wikitext",
    [
        "{{Odd box}}\nIda paints. She sings.\n{{Odd footer|a}}",
        "{{Odd box\n|a=b\n}}Ida paints. She sings.",
        "[[File:A.png|Ida]]\n{{Odd box}}\nIda paints. She sings.",
        "Ida paints.{{odd note|a}} She sings. {{odd note}}",
        "Ida{{sounds odd|date=May 2020}} paints{{sfn|Vell|1990}}. She sings{{small|{{efn|a}}}}.",
        "Ida {{clarify|text=paints}}. She sings.",
        "Ida (born {{odd|1931}} in Oslo) paints. She sings.",
    ],
)
def test_boxes_footnotes_and_brackets_cost_no_sentence(wikitext):
    assert cleaned(wikitext) == ("Ida paints. She sings.", Losses())


@pytest.mark.parametrize("sentence", ["Its size is §.", "It is §-hard.", "The sum § equals §."])
def test_a_formula_that_a_sentence_needs_costs_it(sentence):
    wikitext = f"It rains. {sentence} It snows.".replace("§", "<math>x^2</math>")
    assert cleaned(wikitext) == ("It rains. It snows.", Losses(formula_sentences=1))


WORDS = st.lists(st.sampled_from(["river", "[[Oslo]]", "1990", "''old''", "{{odd|a}}"]), max_size=5)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(WORDS, max_size=5))
def test_every_sentence_is_kept_whole_or_counted(sentences):
    written = [" ".join(["The", *words, "ends."]) for words in sentences]
    whole = [each for each in written if "{{" not in each]
    text, losses = cleaned(" ".join(written))
    assert text == " ".join(whole).translate(str.maketrans("", "", "[]'"))
    assert losses.sentences == len(written) - len(whole)


def test_the_report_names_the_commonest_templates(
    build, write, dump_of, report, monkeypatch, capsys
):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1)
    pages = {
        "Osk": "It is {{rare}} wide. It is {{Odd_sum|1}} or {{odd sum|2}} long. It is cold.",
        "Vell": "It has {{odd sum|3}} people. Its area is <math>r^2</math>. It is on the [[Osk]].",
        "Ida": "It may be {{rare}} here.{{disambiguation}}",
    }
    found = report(build("wikipedia", write("a.xml", dump_of(pages))))
    assert found["dropped_sentences"] == {"unknown_template": 3, "formula": 1}
    assert list(found["unknown_templates"].items()) == [("odd sum", 2), ("rare", 1)]
    printed = capsys.readouterr().out
    assert "dropped sentences: 3 unknown template, 1 formula" in printed
    assert "commonest unknown templates: `odd sum` (2), `rare` (1)" in printed


@pytest.mark.parametrize("name", ["enwiki-2016", "enwiki-2020-machine-learning"])
def test_templates_cost_few_sentences_of_a_real_dump(real_data, name):
    total, losses = dropped_sentences.count(real_data / f"wikipedia/{name}.xml.bz2")
    assert 0 < losses.sentences < 0.02 * total
