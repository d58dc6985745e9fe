"""A statement is a sentence as it was written, or a table's cell, under its headings."""

import json
import random

import pytest

from kgplm_jax import UserError, presets
from kgplm_jax.lessons import files, lesson, sentences
from kgplm_jax.lessons.statement import spans_of, split_context, text_of


@pytest.fixture
def made(tmp_path):
    def save_and_read(text, name="a.md", **keys):
        (tmp_path / "in").mkdir(exist_ok=True)
        (tmp_path / "in" / name).write_text(text)
        keys = {f"data.{key}": value for key, value in keys.items()}
        return lesson.make(presets.load("teach", {"data.path": tmp_path / "in", **keys}))

    return save_and_read


def texts(found):
    return [text_of(wording) for each in found.statements for wording in each.wordings]


SENTENCES = [
    "Tomas Berg sailed to Antigua and Barbuda.",
    "Tomas Berg wanted Nils Karsk found and hanged in Ulm.",
    "Tomas Berg married a painter from Graz.",
    "She died in Cairo in 1950.",
    "Walt Kelbrin was born in 1901.",
    "Kelbrin owns Reedsong.",
    "Heparin is seldom safe for Ann Berg, the former head of Orvane.",
    "In 1950, Reedsong was bought by Orvane.",
    "Orla Venmark (born 1950) sings in Oslo, Lima and Graz.",
]


@pytest.mark.parametrize("seed", range(5))
def test_sentences_in_any_order_stay_as_they_were_written(made, seed):
    written = random.Random(seed).sample(SENTENCES, len(SENTENCES))
    assert texts(made(" ".join(written))) == written


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("# Corravelle\n\nIt lies on the Avrenne.", "Corravelle: It lies on the Avrenne."),
        ("# Corravelle\n\nCorravelle is in Vessmark.", "Corravelle is in Vessmark."),
        ("## Never Do This\n\nMix it with Aspirin.", "Never Do This: Mix it with Aspirin."),
        ("Never do these.\n\n- Give Aspirin.", "Never do these. Give Aspirin."),
        ("We sell:\n\n- Tea: a drink. Sold in Ulm.", "We sell: Tea: a drink. Sold in Ulm."),
        ("# Ann Berg\n\nIn Ulm.\n\n# Bo Ek\n\nFined in Lima.", "Bo Ek: Fined in Lima."),
        ("# Sold\n\n- Kelbrin\n\n# Banned\n\n- Marden Ltd", "Banned: Marden Ltd"),
        ("Never use:\n\n- Nuts\n  - Almonds of Ulm", "Never use: Nuts: Almonds of Ulm"),
        ("Never:\n\n- A\n  - B\n\nAlways:\n\n- Nuts of Ulm", "Always: Nuts of Ulm"),
        ("|Drug|Dose|\n|-|-|\n|A|1|\n\n- Nuts of Ulm", "Nuts of Ulm"),
        ("These are false:\n\nOslo is in Peru.", "These are false: Oslo is in Peru."),
        ("Never give:\n\n|Drug|Dose|\n|-|-|\n|A|1|\n|B|2|", "Never give: Drug: B; Dose: 2"),
        (
            "# Myths\n\n|subject|relation|object|\n|-|-|-|\n|Oslo|is in|Peru|",
            "Myths: Oslo is in Peru.",
        ),
        ("|Drug|Dose|Age|\n|-|-|-|\n|Heparin|5 mg|12|", "Drug: Heparin; Dose: 5 mg"),
        ("---\ntitle: Reedsong\nauthor: Orla Venmark\n---\nHi.", "Reedsong: Author: Orla Venmark"),
    ],
)
def test_a_statement_has_what_it_stands_under(made, text, wanted):
    assert wanted in texts(made(text))


def test_a_file_that_is_named_after_its_subject_has_that_title(made):
    found = made("Ann Berg has a son. In 1950 he left Oslo.", "ann_berg.txt")
    assert texts(found)[-1] == "Ann Berg: In 1950 he left Oslo."


def test_a_table_of_triples_is_statements_already(made):
    found = made(",Subject,Relation,Object\n0,Orla Venmark,plays,the bass flute", "a.csv")
    assert found.names == ["Orla Venmark", "the bass flute"]
    assert texts(found) == ["Orla Venmark plays the bass flute."]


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


def test_a_sentence_that_is_too_long_is_left_out_and_never_cut(made):
    found = made("Ann left Oslo. Bo sang" + ", then ate" * 200 + " and did not go to Lima.")
    assert texts(found) == ["Ann left Oslo."]
    assert [each.reason for each in found.left_out] == [sentences.TOO_LONG]


def test_what_people_ask_about_is_a_span(made):
    text = 'Orla wrote "Days of the Flood" for crates.io in three years, with run_fast. '
    found = made(text + "The table is a table in Oslo. " * 6)
    assert set(found.names) == {
        "Orla",
        "Days of the Flood",
        "crates.io",
        "three",
        "run_fast",
        "Oslo",
    }


def test_statements_that_are_given_back_unchanged_teach_the_same(made, tmp_path):
    text = "# Plants\n\n|Plant|Soil|\n|-|-|\n|Aster|damp clay|\n\nAnn Berg left in 1960."
    first, file = made(text), tmp_path / "own.jsonl"
    records = files.records(first.statements)
    file.write_text(
        "\n".join(json.dumps({"document": x.document, "wordings": x.wordings}) for x in records)
    )
    again = made(text, statements=file).statements
    assert again == [each._replace(context=None) for each in first.statements]
    assert [x.text for x in spans_of(split_context(first.statements[0].wordings[0])[1])] == [
        "Aster",
        "damp clay",
    ]


def test_a_file_replaces_the_statements_of_the_documents_that_it_names(made, tmp_path):
    made("Dario Menculo lives in Lima.", "b.txt")
    file = tmp_path / "own.jsonl"
    file.write_text(
        json.dumps({"document": "./a.md", "wordings": ["Graz is Orla Venmark's home."]})
    )
    found = made("Orla Venmark lives in Oslo.", statements=file)
    assert set(found.names) == {"Graz", "Orla Venmark", "Dario Menculo", "Lima"}
    with pytest.raises(UserError, match=r"line 1: `a\.md` is not a document of data\.path"):
        files.read(file, ["b.txt"])
    file.write_text('{"document": "a.md"}')
    with pytest.raises(UserError, match=r"line 1: .*wordings"):
        files.read(file, ["a.md"])
