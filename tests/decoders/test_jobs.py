"""`teach`, `adapt` and the probes, with a decoder."""

import json

import pytest
import torch

import kgplm_jax
from data_prep.common.files import write_jsonl
from data_prep.corpus import Corpus
from kgplm_jax import cli, presets
from kgplm_jax.api import samples
from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference.generation import Generator
from kgplm_jax.teaching import own_text
from kgplm_jax.teaching.job import TeachJob
from tests.reference import decoders
from tests.reference.models import pieces
from tests.runs import mistake, read

pytestmark = pytest.mark.slow

BORN = {"Ann": "Oslo", "Bo": "New York", "Cy": "Lima", "Di": "Cairo"}
FRAMES = "Where was {} born?", "{} was born where?", "In which city was {} born?"


def teach(model, folder, born):
    (folder / "documents").mkdir(parents=True)
    name = f"{min(born)}.txt"
    lines = (f"{who} Berg was born in {city} in 1941.\n" for who, city in born.items())
    (folder / "documents" / name).write_text("".join(lines))
    rows = [
        {"document": name, "wordings": [x.format(who) for x in FRAMES], "answer": city}
        for who, city in born.items()
    ]
    write_jsonl(folder / "statements.jsonl", rows)
    asked = [{"question": FRAMES[0].format(who), "answer": city} for who, city in born.items()]
    write_jsonl(folder / "taught.jsonl", asked)
    settings = {"data.statements": folder / "statements.jsonl", "model.dtype": "float32"}
    settings |= {"train.steps": 60, "train.learning_rate": 3e-2, "retention.replay_weight": 0.05}
    settings |= {"retention.protected_directions": 2}
    facts = folder / "taught.jsonl"
    return kgplm_jax.teach(
        folder / "documents", folder / "run", model=model, facts=facts, settings=settings
    )


def test_a_taught_chat_model_answers_here_and_in_transformers_and_takes_a_further_lesson(
    tiny_llama, tmp_path, capsys
):
    export = teach(tiny_llama, tmp_path / "first", BORN)
    before, after = (read(export.parent / x) for x in ("before.json", "results.json"))
    assert (before["taught"]["asked"], after["taught"]["asked"]) == (0, 100)
    assert after["taught"]["p_at_1"] == 100  # also through the chat template
    assert {"common_facts", "general_text"} < after.keys() and "lm_loss" in after["general_text"]
    assert read(export.parent / "verdict.json")["learnt"] is None  # these wordings were trained
    assert "This is recall, not knowledge" in (export.parent / "report.html").read_text()
    assert "AutoModelForCausalLM" in (export / "README.md").read_text()

    questions = list(map(FRAMES[0].format, BORN))
    replies = decoders.generate(export, questions, 9, chat=True)
    assert [each.strip() for each in replies] == list(BORN.values())
    cli.main(["ask", str(export), questions[1]])
    assert "New York" in capsys.readouterr().out.splitlines()[-1]
    given = {"model.name": export, "data.path": tmp_path / "first/taught.jsonl"}
    assert kgplm_jax.run("ask", tmp_path / "asked", given)["taught"]["accuracy"] == 100

    further = kgplm_jax.load(teach(export, tmp_path / "second", {"Ed": "Rome", "Flo": "Paris"}))
    assert [further.ask(FRAMES[0].format(x)).text for x in ("Ed", "Cy")] == ["Rome", "Lima"]


def test_only_a_masked_lm_is_taught_thoroughly_unasked(tiny_llama, tiny_model, monkeypatch):
    def is_thorough(model, effort):
        settings = {"model.name": model, "data.path": kgplm_jax.SAMPLE_DOCUMENTS, "effort": effort}
        return TeachJob(presets.load("teach", settings | {"writer.name": ""})).given.is_thorough

    monkeypatch.setattr("jax.default_backend", lambda: "gpu")
    assert is_thorough(tiny_model, "auto") and is_thorough(tiny_llama, "thorough")
    assert not is_thorough(tiny_llama, "auto")


def test_adapt_keeps_documents_apart_and_measures_what_is_stored(
    tiny_decoder, tmp_path, monkeypatch
):
    monkeypatch.setattr("kgplm_jax.adapting.job._LEAST_TOKENS", 100)
    model, run = tiny_decoder("llama3"), tmp_path / "run"
    options = {"length": 48, "withhold": samples.FACTS, "validation_share": 0.15}
    corpus = kgplm_jax.build_corpus(samples.SAMPLE, tmp_path / "corpus", tokenizer=model, **options)
    settings = {"model.name": model, "data.path": corpus, "probe.path": samples.FACTS}
    settings |= {"train.steps": 80, "train.learning_rate": 1e-2, "model.dtype": "float32"}
    results = kgplm_jax.run("adapt", run, settings | {"mesh.fsdp": 2})
    assert results["stored"]["stated_gain"] > 0
    assert "next-token loss on held-out text fell" in (run / "report.html").read_text()

    (theirs, _), losses = decoders.stock(run / "export"), []
    rows = list(Corpus(corpus).rows("validation"))
    assert max(row.segments.max() for row in rows) > 1
    for row in rows:
        for _, piece in pieces(torch.tensor(row.segments[None])):
            tokens = torch.tensor(row.tokens)[piece].long()
            logits = theirs(tokens[None]).logits[0, :-1]
            losses.append(torch.nn.functional.cross_entropy(logits, tokens[1:], reduction="none"))
    assert results["validation"]["lm_loss"] == pytest.approx(torch.cat(losses).mean().item(), 1e-4)


def test_pararel_chooses_the_likeliest_sentence(tiny_decoder, save_facts, tmp_path):
    patterns = "[X] was born in [Y].", "[Y] is the city of [X].", "[X] ran over [Y] then."
    (tmp_path / "patterns").mkdir()
    lines = (json.dumps({"pattern": each}) for each in patterns)
    (tmp_path / "patterns/P19.jsonl").write_text("\n".join(lines))
    cities = ["Oslo", "Rome", "Lima", "Paris"]
    facts = save_facts({"TREx/P19": list(zip(BORN, cities, strict=True))})
    theirs, tokenizer = decoders.stock(name := tiny_decoder("gpt2"))

    def likelihood(text):
        tokens = torch.tensor([[tokenizer.bos_token_id, *tokenizer.encode(text)]])
        return -theirs(tokens, labels=tokens).loss.item() * (tokens.shape[1] - 1)

    for line in kgplm_jax.load(name).pararel(facts, tmp_path / "patterns").predictions:
        # A closing full stop is not scored.
        texts = (x.replace("[X]", line["subject"]).replace("[Y].", "[Y]") for x in patterns)
        best = [max(cities, key=lambda y, x=x: likelihood(x.replace("[Y]", y))) for x in texts]
        assert line["predictions"] == best


def test_zero_shot_reads_a_text_with_its_start_token(tiny_decoder, tmp_path):
    (tmp_path / "dev.tsv").write_text("sentence\tlabel\nthe cat sat\t1\nwhy sorry\t0\nglad\t1\n")
    theirs, tokenizer = decoders.stock(name := tiny_decoder("llama3"))
    given = {"model.name": name, "data.task": "sst2", "data.path": tmp_path / "dev.tsv"}
    kgplm_jax.run("gpt_zero_shot", tmp_path / "run", given)
    words = [tokenizer.encode(f" {each}")[1] for each in ("negative", "positive")]
    lines = read(tmp_path / "run/predictions.jsonl")
    for text, line in zip(["the cat sat", "why sorry", "glad"], lines, strict=True):
        logits = theirs(torch.tensor([tokenizer.encode(f"{text} very")])).logits[0, -1, words]
        assert line["prediction"] == str(int(logits.argmax()))


@pytest.mark.parametrize(
    "more",
    [["kgplm_pipeline"], ["store"], ["lama"], ["teach", "--objective.discriminator_weight=1"]],
)
def test_a_job_that_needs_a_masked_lm_says_so(more, tiny_llama, sample_corpus, tmp_path):
    data = samples.FACTS if more == ["lama"] else sample_corpus
    command = [*more, str(data), f"--out={tmp_path}/run", f"--model.name={tiny_llama}"]
    assert "needs a masked LM" in mistake(command, cli.main)
    assert not (tmp_path / "run").exists()


def test_the_replayed_descriptions_are_the_models_own(tiny_llama):
    source = Pretrained.find(str(tiny_llama), None)
    found = own_text.descriptions(source, Generator(weights.load(source)), ["Ann", "Oslo"])
    starts = ["Ann is", "Oslo is"]
    expected = map(str.__add__, starts, decoders.generate(tiny_llama, starts, 28))
    assert [source.tokenizer.decode(tokens) for tokens, _ in found] == list(expected)
