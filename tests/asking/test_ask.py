"""`ask` against PyTorch, and through each interface."""

import json
import shutil

import pytest
import torch
import transformers

import kgplm_jax
from kgplm_jax import UserError, cli
from kgplm_jax.asking import names, questions, search
from kgplm_jax.asking.memory import Memory
from kgplm_jax.asking.names import Names
from kgplm_jax.asking.questions import Question
from tests.runs import mistake, read

NAMES = ["Oslo", "Lima", "Orla Venmark", "1941", "The Old Mill of the Avrenne at Corravelle"]


@pytest.fixture(scope="module")
def run(tiny_model, tmp_path_factory):
    export = shutil.copytree(tiny_model, tmp_path_factory.mktemp("run") / "export")
    (export / names.FILE).write_text(json.dumps({"names": NAMES, "masks": names.MASKS}))
    return export.parent


@pytest.mark.parametrize("masks", [names.MASKS, 0])
def test_the_names_score_as_in_pytorch(tiny_model, tiny_source, tiny_weights, masks, monkeypatch):
    tokenizer = tiny_source.tokenizer
    theirs = transformers.AutoModelForMaskedLM.from_pretrained(tiny_model)
    before, expected = tokenizer.encode(" Who built it?")[:-1], {}
    for name in NAMES:
        ids = tokenizer.encode(f" {name}" + ";" * bool(masks))[1:-1][: names.MASKS]
        text = before + [tokenizer.mask_token_id] * (masks or len(ids)) + tokenizer.encode(".")[1:]
        found = theirs(torch.tensor([text])).logits[0, len(before) :].log_softmax(-1)
        own = found[range(len(ids)), ids]
        expected[name] = own.mean().exp().item()
    monkeypatch.setattr(search, "search", lambda _, __, gaps, masks: [[] for _ in gaps])
    (answer,) = Memory(tiny_source, tiny_weights, Names(NAMES, masks)).answers(
        [Question("Who built it")]
    )
    found = dict([(answer.text, answer.probability), *answer.others])
    assert found == pytest.approx(expected, rel=1e-3, abs=0)
    assert answer.text == max(expected, key=expected.get) and not answer.sure


@pytest.mark.parametrize("masks", [names.MASKS, 0])
def test_a_searched_answer_has_the_probability_of_its_tokens_in_pytorch(
    tiny_model, tiny_source, tiny_weights, masks, monkeypatch
):
    monkeypatch.setattr(search, "LONGEST", 3)
    monkeypatch.setattr(search, "_BEAMS", 1)
    monkeypatch.setattr(search, "_LENGTHS", [3])
    tokenizer, theirs = (
        tiny_source.tokenizer,
        transformers.AutoModelForMaskedLM.from_pretrained(tiny_model),
    )
    before, after, tokens, chance = (
        tokenizer.encode(" It is")[:-1],
        tokenizer.encode(".")[1:],
        [],
        1,
    )
    for left in 3, 2, 1:
        text = before + tokens + [tokenizer.mask_token_id] * (masks or left) + after
        logits = theirs(torch.tensor([text])).logits[0, len(before + tokens)]
        best = (
            logits.masked_fill(~torch.tensor(tiny_source.is_ordinary), -torch.inf)
            .softmax(-1)
            .max(0)
        )
        tokens, chance = [*tokens, best.indices.item()], chance * best.values.item()
    (found,) = search.search(tiny_source, tiny_weights, [("It is", ".")], masks)
    own = [each for text, each in found if text == tokenizer.decode(tokens).strip()]
    assert pytest.approx(chance, rel=1e-3) in own


def test_a_name_of_the_question_is_not_its_answer(tiny_source, tiny_weights, monkeypatch):
    monkeypatch.setattr(search, "search", lambda _, __, gaps, masks: [[] for _ in gaps])
    memory = Memory(tiny_source, tiny_weights, Names(["Oslo", "Lima"], names.MASKS))
    asked = [Question("Oslo is near [MASK]."), Question("[MASK] is near LIMA.")]
    assert [each.text for each in memory.answers(asked)] == ["Lima", "Oslo"]


def test_a_listed_name_replaces_an_unlisted_answer_unless_other_names_are_asked_about(
    tiny_source, tiny_weights, monkeypatch
):
    searched = [[(each, 0.4)] for each in ("Google", "Google", "Google", "Lima")]
    monkeypatch.setattr(search, "search", lambda *_: searched)
    monkeypatch.setattr(Memory, "_listed", lambda _, asked: [[("Oslo", 0.3)] for _ in asked])
    asked = "Who made Kelbrin?", "Who made Chrome?", "Who made the mill?", "Where is Kelbrin?"
    memory = Memory(tiny_source, tiny_weights, Names(["Kelbrin", "Lima"], 7))
    found = memory.answers(list(map(Question, asked)))
    assert [each.text for each in found] == ["Oslo", "Google", "Oslo", "Lima"]


@pytest.mark.parametrize(
    ("given", "is_right"),
    [("the US Navy", True), ("1.5", True), ("15", False), ("-1.5", False), ("C", False)],
)
def test_only_spelling_is_forgiven(given, is_right):
    assert Question("", ("U.S. navy", "1.5", "C++")).is_answered_by(given) == is_right


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.txt", "Who, then?\n\nIt is <mask>.", [("Who, then?", ()), ("It is [MASK].", ())]),
        (
            "a.csv",
            "Quiz\nQuestion;Answer\nWho?;Ann|Bo\nWhy?;",
            [("Who?", ("Ann", "Bo")), ("Why?", ())],
        ),
        ("a.csv", "subject,relation,object\nAnn,is in,Oslo", [("Ann is in [MASK].", ("Oslo",))]),
        ("a.jsonl", '{"masked_sentences": ["In ___"], "obj_label": 5}', [("In [MASK]", ("5",))]),
    ],
)
def test_files_of_questions(tmp_path, name, content, expected):
    (tmp_path / name).write_text(content)
    assert questions.read(str(tmp_path)) == {"a": expected}


def test_python_the_command_and_the_preset_agree(run, tmp_path, capsys):
    answer = kgplm_jax.load(run / "export").ask("Who built it?")
    cli.main(["ask", str(run), "Who built it?"])
    assert capsys.readouterr().out.startswith(f"{answer.text} (0%, not sure")
    rows = [
        {"sentence": "In [MASK].", "question": "Who built it?", "answer": x}
        for x in (answer.text, "§")
    ]
    (tmp_path / "a.json").write_text(json.dumps(rows))
    keys = {
        "model.name": run / "export",
        "data.path": tmp_path / "a.json",
        "data.column": "question",
    }
    results = kgplm_jax.run("ask", tmp_path / "out", keys)
    assert results == {"a": {"questions": 2, "accuracy": 50, "answered": 0}}
    assert [each["right"] for each in read(tmp_path / "out/predictions.jsonl")] == [True, False]


def test_mistakes(run):
    model = kgplm_jax.load(run / "export")
    for question, message in (
        (" ", "is empty"),
        ("<mask> <mask>", "2 masks"),
        ("a " * 999, "too long"),
    ):
        with pytest.raises(UserError, match=message):
            model.ask(question)
    assert "quotation marks" in mistake(["ask", str(run), "Who", "is"], cli.main)
