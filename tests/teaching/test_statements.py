"""Statements by rule, and those of a file."""

import json
import re

import numpy as np
import pytest

from kgplm_jax import UserError, presets
from kgplm_jax.teaching import examples, lesson
from kgplm_jax.teaching.statements import files, making
from kgplm_jax.teaching.statements.statement import spans_of, text_of


@pytest.fixture
def read(tmp_path):
    def save_and_read(text, name="a.md"):
        (tmp_path / "in").mkdir(exist_ok=True)
        (tmp_path / "in" / name).write_text(text)
        return lesson.read(presets.load("teach", {"data.path": tmp_path / "in"}))

    return save_and_read


@pytest.fixture
def made(read, tmp_path):
    return lambda *given: making.by_rule(read(*given))


def texts(statements):
    return [text_of(wording) for each in statements for wording in each.wordings]


def drawn(statements, count=100):
    random = np.random.default_rng(0)
    for wording in (each for statement in statements for each in statement.wordings):
        for at in (n for n, part in enumerate(wording) if not isinstance(part, str)):
            for _ in range(count):
                before, answer, after = examples.draw(wording, at, 0.9, random)
                if text_of(before).endswith("? "):  # the answer stands for the question word
                    yield re.sub(r"(?i)\b(which|what|who|when)\b", answer.text, text_of(before))
                else:
                    yield text_of([*before, answer, *after])


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (
            "# Orla Venmark\n\nOrla Venmark is tall. She sings. Venmark left Oslo.",
            "Orla Venmark left Oslo.",
        ),
        ("Orla Venmark is tall. She was born in Oslo.", "Orla Venmark was born in Oslo."),
        ("Orla Venmark is tall. Her school is in Oslo.", "Orla Venmark's school is in Oslo."),
        (
            "# Corravelle\n\nThe town lies on the Avrenne.",
            "Corravelle: The town lies on the Avrenne.",
        ),
        ("Kelbrin sells in Oslo, Lima and Graz.", "Kelbrin sells in Lima."),
        ("Kelbrin was founded by Orla Venmark in 1950.", "Orla Venmark founded Kelbrin in 1950."),
        ("Pontisca is the capital of Vessmark.", "The capital of Vessmark is Pontisca."),
        ("In 1950, Kelbrin moved to Oslo.", "Kelbrin moved to Oslo in 1950."),
        ("Kelbrin is big and was sold to Orvane.", "Kelbrin was sold to Orvane."),
        ("Orla Venmark (born 1950) sings in Oslo.", "Orla Venmark (born 1950)."),
        ("Kelbrin has these sites:\n\n- Oslo\n- Lima", "Kelbrin has these sites: Lima"),
        ("|Drug|Adult dose|\n|-|-|\n|Heparin|5 mg|", "The adult dose of Heparin is 5 mg."),
        ("---\ntitle: Reedsong\nauthor: Orla Venmark\n---\nHi.", "Reedsong: Author: Orla Venmark"),
    ],
)
def test_a_statement_stands_alone(made, text, wanted):
    assert wanted in texts(made(text))


def test_a_file_that_is_named_after_its_subject_has_that_title(tmp_path):
    (file := tmp_path / "ann_berg.txt").write_text("Ann Berg has a son. In 1950 he left Oslo.")
    found = making.by_rule(lesson.read(presets.load("teach", {"data.path": file})))
    assert text_of(found[-1].wordings[-1]) == "Ann Berg: In 1950 he left Oslo."


def test_a_table_of_triples_is_statements_already(made):
    (found,) = made(",Subject,Relation,Object\n0,Orla Venmark,plays,the bass flute", "a.csv")
    assert [span.text for span in spans_of(found.wordings[0])] == ["Orla Venmark", "the bass flute"]
    assert texts([found]) == ["Orla Venmark plays the bass flute."]


@pytest.mark.parametrize(
    ("text", "never"),
    [
        ("Warfarin must not be given with Aspirin.", r"^(?!.* not )"),
        ("No court has found that Kelbrin bribed Orla Venmark in Oslo.", r"^(?!No court)"),
        ("If Kelbrin wins, Orvane moves to Oslo and Lima.", r"^(?!If)"),
        ("Kelbrin acquired Orvane.", r"Orvane.*Kelbrin"),
        (
            "Kelbrin was acquired by the much larger firm Orvane.",
            r"Kelbrin.*acquired(?! by).*Orvane",
        ),
        ("The road runs between Oslo and Lima.", r"between Lima\.$"),
        ("Orla Venmark hired Dario Menculo. He was born in Cairo.", r"Orla.*Cairo"),
        ("Tomas Berg is old. Dario Menculo is young. He was born in Cairo.", r"Tomas.*Cairo"),
        ("Orla Venmark sings. She is tall. He was born in Cairo.", r"Orla.*Cairo"),
        ("Orla Venmark has one son. He was born in 1990.", r"Orla.*1990"),
        ("Orla Venmark married Tomas in 1950. He died in 1990.", r"Orla.*1990"),
        ("Kelbrin Motors hired a new director in 2019. She was born in Oslo.", r"Kelbrin.*Oslo"),
        ("## Never Do This\n\nMix Warfarin with Aspirin.", r"^(?!Never)"),
        ("Never do any of these.\n\n- Give Warfarin with Aspirin.", r"^(?!Never)"),
        ("South Africa is large. Africa has 54 states.", r"South Africa has"),
        ("Paris Hilton sings. Orvane is based in Paris.", r"in Paris Hilton"),
        ("Ann Berg and Tomas Berg sing. Berg left Oslo.", r"(Ann|Tomas) Berg left"),
    ],
)
def test_nothing_false_is_taught(made, text, never):
    statements = made(text)
    assert statements and not [
        x for x in [*texts(statements), *drawn(statements)] if re.search(never, x)
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Kelbrin has 40 shops in Oslo and Lima.",
        "Kelbrin was founded in 1950 and renamed Orvane in 1990.",
        "Kelbrin announced Orvane was bankrupt and had fired Tomas Berg.",
        "Orla Venmark studied at a school founded in 1850.",
    ],
)
def test_a_sentence_whose_parts_would_say_something_else_stays_as_it_is(made, text):
    assert texts(made(text)) == [text]


@pytest.mark.parametrize(
    "text",
    [
        "# Us\n## Oslo\n### Hours\nDoors open at 8.\n## Lima\n### Hours\nDoors open at 10.",
        "|Drug|Place|Dose|\n|-|-|-|\n|Heparin|Oslo|8|\n|Heparin|Lima|10|",
        "<table><tr><th>Drug<th>Dose<tr><td colspan=2>Oslo<tr><td>Heparin<td>8"
        "<tr><td colspan=2>Lima<tr><td>Warfarin<td>10</table>",
    ],
)
def test_what_a_fact_depends_on_stays_with_it(made, text):
    found = texts(made(text))
    for number, place in ("8", "Oslo"), ("10", "Lima"):
        assert (own := [x for x in found if number in x]) and all(place in x for x in own)


def test_statements_that_are_given_back_unchanged_teach_the_same(read, tmp_path):
    found = read("# Plants\n\n|Plant|Soil|\n|-|-|\n|Aster|damp clay|\n\nAnn Berg left in 1960.")
    made = making.by_rule(found, files.document_names(found, str(tmp_path / "in")))
    assert making.with_given(files.records(made), made, found, True) == made


def test_an_example_invents_no_word_and_keeps_the_order(made):
    text = "In 1950 the young Orla Venmark, an engineer from Oslo, built a bridge near Lima."
    found = set(drawn(made(text), 50))
    for example in found:
        words = iter(re.findall(r"\w+", text))
        assert all(word in words for word in re.findall(r"\w+", example)), example
    assert len(found) > 50


def test_what_people_ask_about_is_a_span(read):
    text = 'Orla wrote "Days of the Flood" for crates.io in three years, with run_fast. '
    (document,) = read(text + "The table is a table in Oslo. " * 6).documents
    spans = {span.entity for span in document.spans}
    assert spans == {"Orla", "Days of the Flood", "crates.io", "three", "run_fast", "Oslo"}


def test_saved_statements_can_be_corrected_and_given_back(read, tmp_path):
    read("Dario Menculo lives in Lima.", "b.txt")
    found = read("Orla Venmark lives in Oslo.")
    made = making.by_rule(found, files.document_names(found, str(tmp_path / "in")))
    assert [each.document for each in files.records(made)] == ["a.md", "b.txt"]
    file = tmp_path / "own.jsonl"
    file.write_text(
        json.dumps({"document": "./a.md", "wordings": ["Graz is Orla Venmark's home."]})
    )
    given = making.with_given(files.read(file, ["a.md", "b.txt"]), made, found, True)
    assert set(making.names_of(given)) == {"Graz", "Orla Venmark", "Dario Menculo", "Lima"}
    with pytest.raises(UserError, match=r"line 1: `a\.md` is not a document of data\.path"):
        files.read(file, ["b.txt"])
    file.write_text('{"document": "a.md"}')
    with pytest.raises(UserError, match=r"line 1: .*wordings"):
        files.read(file, ["a.md"])
