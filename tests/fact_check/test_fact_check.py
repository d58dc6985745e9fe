import functools
import json
import os
from collections import Counter

import jax
import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from sklearn.metrics import roc_auc_score

import kgplm_jax
from data_prep.common.errors import UserError
from data_prep.facts.fact import Fact
from data_prep.facts.false_answers import falsify
from data_prep.facts.files import cloze_facts
from kgplm_jax.api.samples import FACTS
from kgplm_jax.fact_check import discriminator, files, sentences
from kgplm_jax.fact_check.statements import auc


@pytest.fixture(scope="module")
def pytorch(tiny_checker):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_checker)
    model = transformers.AutoModelForMaskedLM.from_pretrained(tiny_checker).requires_grad_(False)
    head = safetensors.torch.load_file(tiny_checker / "discriminator.safetensors")

    def dense(x, name):
        return x @ head[f"discriminator.{name}.weight"].T + head[f"discriminator.{name}.bias"]

    def highest_logit(text, start, end):
        inputs = tokenizer(text, return_offsets_mapping=True, return_tensors="pt")
        offsets = inputs.pop("offset_mapping")[0]
        hidden = model.base_model(**inputs).last_hidden_state[0]
        logits = dense(torch.nn.functional.gelu(dense(hidden, "dense")), "out")[:, 0]
        return logits[(offsets[:, 1] > start) & (offsets[:, 0] < end)].max()

    return tokenizer, model, highest_logit


def check(workdir, model, path, **more):
    return kgplm_jax.run("fact_check", workdir, {"model.name": model, "data.path": path, **more})


def read_lines(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def test_suspicion_and_repair_agree_with_pytorch(tiny_checker, pytorch):
    tokenizer, model, highest_logit = pytorch
    text, ours = "Ann was born in Oslo near Rome.", kgplm_jax.load(tiny_checker)
    check = functools.partial(ours.check, method="discriminator")
    words = check(text).words
    assert [word.text for word in words] == [*text[:-1].split(), "."]
    expected = [highest_logit(text, word.start, word.end).sigmoid().item() for word in words]
    assert [word.suspicion for word in words] == pytest.approx(expected, abs=1e-5)

    checked = check(text, threshold=sum(sorted(expected)[-2:]) / 2)
    (suspect,) = checked.suspects
    assert suspect.text == words[expected.index(max(expected))].text
    before, after = text[: suspect.start], text[suspect.end :]
    ids = tokenizer.encode(f"{before.rstrip()}<mask>{after}")
    logits = model(torch.tensor([ids])).logits[0, ids.index(tokenizer.mask_token_id)]
    assert checked.repaired == before + tokenizer.decode(logits.argmax()).strip() + after

    assert [each.text for each in check(text, threshold=0).suspects] == [text]
    assert check(text, threshold=1).repaired == text
    assert check("").words == []


def test_sentences_are_read_as_people_save_them(tiny_checker, tmp_path, capsys):
    texts = ["Zoë 😀  met <mask> [/b] \x1b[2J.", "Ann lives in Ulaanbaatar."]
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.TXT").write_bytes("\r\n\r\n".join(texts).encode("utf-8-sig"))
    (tmp_path / "in/b.jsonl").write_text("\n".join(json.dumps({"text": each}) for each in texts))
    results = check(tmp_path / "run", tiny_checker, tmp_path / "in")
    assert {name: each["sentences"] for name, each in results.items()} == {"a": 2, "b": 2}
    lines = read_lines(tmp_path / "run/checked.jsonl")
    assert [line["text"] for line in lines] == texts * 2
    for line in lines:
        cut = [line["text"][word["start"] : word["end"]] for word in line["words"]]
        assert "".join(cut) == line["text"].replace(" ", "")
    assert "\x1b" not in capsys.readouterr().out


ORLA = "Orla was born in Oslo, Norway."


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", f'id,text\n1,"{ORLA}"\n'),
        ("a.txt", f'id,text\n1,"{ORLA}"\n'),
        ("a.csv", f"\ufeffMy claims\r\n\r\nID;Claim\r\n;\r\n1;{ORLA}\r\n"),
        ("a.csv", f"text\n{ORLA}\n"),
        ("a.csv", f'text\n"{ORLA}"\n'),
        ("a.csv", f'"{ORLA}"\n'),
        ("a.tsv", f"sentence\tlabel\n{ORLA}\t1\n"),
        ("a.json", f'[\n  {{"text": "{ORLA}"}}\n]'),
        ("a.json", f'["{ORLA}"]'),
        ("a.txt", ORLA),
    ],
)
def test_a_sentence_is_found_in_a_file_or_a_pipe(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    paths = [str(tmp_path / name)]
    out, into = os.pipe()
    with open(out, "rb"):
        with open(into, "wb") as pipe:
            pipe.write(content.encode())
        paths += [f"/dev/fd/{out}"] * content.startswith(("id", "Orla", "sentence", "[\n"))
        for path in paths:
            (texts,) = files.read(path)[1].values()
            assert list(texts.values()) == [ORLA]


@pytest.mark.parametrize("top", ["", "id,body\n", "My notes\nid,body\n"])
def test_a_table_without_a_text_column_is_refused(tmp_path, top):
    (tmp_path / "a.csv").write_text(f"{top}1,Ann is here.\n")
    with pytest.raises(UserError, match=r"has several columns\. Name the one to read `text`"):
        files.read(str(tmp_path / "a.csv"))


def test_what_is_not_checked_is_counted_and_named(tiny_checker, tmp_path, recwarn):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/caf\udce9.txt").write_text("Ann is here.")
    (tmp_path / "in/rows.csv").write_text("id,text\n1,Bo is here.\n2,\n")
    (tmp_path / "in/prices.csv").write_text("a,b\n1,2\n")
    (tmp_path / "in/notes.pdf").write_text("")
    results = check(tmp_path / "run", tiny_checker, tmp_path / "in")
    assert {name: each["sentences"] for name, each in results.items()} == {"caf_xe9": 1, "rows": 1}
    assert json.loads((tmp_path / "run/skipped.json").read_text()) == {"rows": {"no_text": 1}}
    printed = "\n".join(str(each.message) for each in recwarn)
    assert "1 file with other endings: `notes.pdf`" in printed
    assert "1 file with no sentences: `prices.csv`" in printed


def test_a_table_of_facts_is_measured(tiny_checker, tmp_path):
    file = tmp_path / "births.csv"
    file.write_text("subject,relation,object\nAnn,was born in,Oslo\nBo,was born in,Rome\n")
    assert check(tmp_path / "run", tiny_checker, file)["births"]["facts"] == 2
    lines = read_lines(tmp_path / "run/statements.jsonl")
    assert [(line["text"], line["true"]) for line in lines[:2]] == [
        ("Ann was born in Oslo.", True),
        ("Ann was born in Rome.", False),
    ]


def test_an_alias_is_never_the_false_object():
    pairs = [("Ann: [MASK]", ["Oslo", "Kristiania"]), ("Bo: [MASK]", "Kristiania")]
    facts = cloze_facts([*pairs, ("Cy: [MASK]", "Rome")]).distinct()
    assert {next(falsify(facts, seed))[1].object for seed in range(30)} == {"Rome"}


def test_a_diverged_model_does_not_pass_every_sentence(tiny_checker):
    model = kgplm_jax.load(tiny_checker)
    diverged = jax.tree.map(lambda array: np.full_like(array, np.nan), model._weights)
    with pytest.raises(UserError, match="NaN"):
        discriminator.check(diverged, model._source, sentences.parse(model._source, ["Ann."]), 0.5)


def test_the_auc_is_that_of_scikit_learn_over_pytorch_logits(tiny_checker, pytorch, tmp_path):
    results = check(tmp_path, tiny_checker, FACTS, method="discriminator")["Sample"]
    lines = read_lines(tmp_path / "statements.jsonl")
    false = [not line["true"] for line in lines]
    assert sum(false) == results["facts"] == len(lines) / 2
    logits = []
    for text in (line["text"] for line in lines):
        head = text.removesuffix(".").removesuffix(" by profession")
        logits.append(pytorch[2](text, head.rindex(" ") + 1, len(head)).item())
    assert [line["object_logit"] for line in lines] == pytest.approx(logits, abs=1e-4)
    for metric, key in [("auc", "object_logit"), ("sentence_auc", "sentence_logit")]:
        expected = roc_auc_score(false, [line[key] for line in lines])
        assert results[metric] == pytest.approx(100 * expected)
    assert auc([1, 2], [2, 3]) == 100 * roc_auc_score([0, 0, 1, 1], [1, 2, 2, 3])


def test_a_false_object_is_of_the_relation_and_never_true():
    pairs = [
        ("Ann", "Oslo"),
        ("Ann", "Rome"),
        ("Bo", "Lima"),
        *((f"{n}", "Oslo") for n in range(9)),
    ]
    facts = [Fact("a", "[X] [Y]", *pair) for pair in pairs] + [Fact("b", "[X] [Y]", "Cy", "Bern")]
    drawn = [dict(falsify(facts, seed)) for seed in range(300)]
    assert {each[fact].object for each in drawn for fact in facts[:2]} == {"Lima"}
    assert {each[facts[-1]] for each in drawn} == {None}
    for_bo = Counter(each[facts[2]].object for each in drawn)
    assert for_bo["Oslo"] / 300 == pytest.approx(10 / 11, abs=0.06)
    assert dict(falsify(facts, 0)) == drawn[0]


def test_mistakes_are_refused_before_any_work(tiny_model, tiny_checker, tmp_path):
    file = tmp_path / "sentences.txt"
    for model, text, message in [
        (tiny_model, "Ann.", "has no discriminator head"),
        ("", "Ann.", "model.name is not set"),
        (tiny_checker, "Ann.\n\n" + "word " * 200, "sentences.txt, line 3: over the 128 tokens"),
        (tiny_checker, " \n", "holds no sentences"),
    ]:
        file.write_text(text)
        with pytest.raises(UserError, match=message):
            check(tmp_path / "run", model, file, method="discriminator")
    assert not (tmp_path / "run").exists()
