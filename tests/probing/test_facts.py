import pytest

from data_prep.common.errors import UserError
from data_prep.facts.fact import Fact
from data_prep.facts.files import read_facts, typed_facts, write_facts
from kgplm_jax.fact_check import files

BORN = "[X] was born in [Y] ."
GOOD = '{"sub_label": "Ann", "obj_label": "Oslo"}'


def test_the_release_and_any_part_of_it_are_read(save_facts):
    folder = save_facts({"TREx/P19": [("Ann", "Oslo"), ("Bo", "Rome"), ("Ann", "Oslo")]})
    for name, line in [
        ("Google_RE/date_of_birth_test", '{"sub_label": "Ann", "obj_label": 1941}'),
        ("Squad/test", '{"masked_sentences": ["A [MASK] ."], "obj_label": "b"}'),
    ]:
        (folder / name).parent.mkdir()
        (folder / f"{name}.jsonl").write_text(line)
    t_rex = [Fact("P19", BORN, "Ann", "Oslo"), Fact("P19", BORN, "Bo", "Rome")]
    facts = read_facts(folder)
    assert facts.sets == {
        "Google-RE": [Fact("date_of_birth", "[X] (born [Y]).", "Ann", "1941")],
        "T-REx": t_rex,
    }
    assert facts.skipped == {
        "Google-RE": {},
        "T-REx": {"duplicate": 1},
        "Squad": {"no_template": 1},
    }
    for part in ("TREx", "TREx/P19.jsonl", "T*/P*"):
        assert read_facts(folder / part).sets == {"T-REx": t_rex}


def test_files_as_people_save_them(tmp_path):
    (tmp_path / "trex").mkdir()
    listing = '\ufeff{"relation": "P19", "template": " [x]\xa0was born in [y] ."}\r\n\r\n'
    (tmp_path / "Relations.JSONL").write_text(listing, encoding="utf-8", newline="")
    lines = '\ufeff\r\n{"sub_label": " Zoë ", "obj_label": "Oslo "}\r\n  \r\n'
    (tmp_path / "trex/p19.JSONL").write_text(lines, encoding="utf-8", newline="")
    assert read_facts(tmp_path).sets == {"T-REx": [Fact("P19", BORN, "Zoë", "Oslo")]}


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("Own/P19", f"{GOOD}\n\n{{oops", r"P19.jsonl, line 3: .*one object a line"),
        ("Own/P19", '{"sub_label": "Ann"}', r"P19.jsonl, line 1: a label is missing"),
        ("Own/P19", GOOD.replace("Oslo", " "), r"P19.jsonl, line 1: a label is missing, empty"),
        ("Own/P19", "\n", r"facts holds no facts"),
        ("Own/P20", GOOD, r"P20.jsonl has no template. Add to .*relations.jsonl"),
        ("relations", '\n{"relation": "P19", "template": "[X] is"}', r"jsonl, line 2: .*\[Y\]"),
        ("relations", '{"relation": "P19", "template": "in [Y]"}', r"jsonl, line 1: .*\[X\]"),
        (
            "relations",
            '{"relation": 1, "template": "[X] [Y]"}\n{"relation": 1, "template": "[Y] [X]"}',
            r"jsonl, line 2: 1 already has another template",
        ),
    ],
)
def test_a_bad_file_is_named_with_its_line(save_facts, file, text, message):
    folder = save_facts({"Own/P19": [("Ann", "Oslo")]})
    (folder / f"{file}.jsonl").write_text(text)
    with pytest.raises(UserError, match=message):
        read_facts(folder)


def test_facts_typed_in_python_can_be_saved(tmp_path):
    folder = write_facts({BORN: {"Ann": "Oslo", "Bo": 1941}}, tmp_path)
    expected = {"Own": [Fact("1", BORN, "Ann", "Oslo"), Fact("1", BORN, "Bo", "1941")]}
    assert read_facts(folder).sets == expected
    assert files.read(str(folder / "1.jsonl"))[0].sets == expected
    for wrong in ({}, [("Ann", "Oslo")], {"no gap": {"Ann": "Oslo"}}):
        with pytest.raises(UserError, match=r"\[Y\]"):
            typed_facts(wrong)


def test_sets_of_one_name_stay_apart(tmp_path):
    for place in ("taught", "untaught"):
        (tmp_path / place / "TREx").mkdir(parents=True)
        (tmp_path / place / "TREx" / "place_of_birth.jsonl").write_text(GOOD)
    assert list(read_facts(tmp_path / "*taught").sets) == ["taught/T-REx", "untaught/T-REx"]


def test_an_answer_has_a_space_only_where_its_statement_does():
    templates = [BORN, "[Y] is where [X] lives.", "[X] ([Y])"]
    answers = [Fact("1", template, "Ann", "Oslo").spaced_object() for template in templates]
    assert answers == [" Oslo", "Oslo", "Oslo"]


def test_sentences_among_facts_are_not_passed_over(save_facts):
    folder = save_facts({"TREx/P19": [("Ann", "Oslo")]})
    (folder / "notes.txt").write_text("Ann was born in Rome.")
    with pytest.raises(UserError, match=r"both facts and sentences \(notes.txt\)"):
        files.read(str(folder))
