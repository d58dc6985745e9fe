"""The built-in writer: T5 against PyTorch, and what is kept of its questions."""

import json

import pytest
import torch
import transformers

from data_prep.common import hub
from kgplm_jax import KgplmWarning, UserError, presets
from kgplm_jax.lessons import checks, files, lesson, t5
from kgplm_jax.lessons.statement import text_of

WRITER = "google/flan-t5-base"


@pytest.mark.slow
def test_t5_writes_what_transformers_writes(tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(WRITER, revision=hub.REVISIONS[WRITER])
    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 4}
    config = transformers.T5Config(
        **sizes, feed_forward_proj="gated-gelu", tie_word_embeddings=False, decoder_start_token_id=0
    )
    torch.manual_seed(0)
    model = transformers.T5ForConditionalGeneration(config).eval()
    model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.lm_head.weight))
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    prompt, reply = tokenizer("Ann Berg left Oslo in 1941. " * 25), tokenizer("Who left Oslo?")
    logits = model(torch.tensor([prompt.input_ids]), labels=torch.tensor([reply.input_ids])).logits
    expected = logits[0].log_softmax(-1)[range(len(reply.input_ids)), reply.input_ids]
    ours = t5.T5(str(tmp_path), "float32")._model
    (found,) = ours.score_batch([prompt.tokens()], [reply.tokens()[:-1]])
    assert found.log_probs == pytest.approx(expected.tolist(), abs=1e-3)


@pytest.fixture
def make(tmp_path, monkeypatch):
    """Makes a lesson with a scripted writer and readers. `asked` lists what they were asked."""
    monkeypatch.setenv("KGPLM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(hub, "is_at_hand", lambda name: True)
    (folder := tmp_path / "documents").mkdir()
    (folder / "a.md").write_text(
        "# Lumenfall (film)\n\nIt stars Ann Berg and Bo Karsk. It opened in 1941."
    )
    read = {
        "Who stars in Lumenfall?": ("Ann Berg and Bo Karsk", 15),
        "Who is in the film?": ("Ann Berg and Bo Karsk", 12),
        "Who plays Ann Berg?": ("Bo Karsk", 5),
        "When did it close?": ("1941", 15),
        "When did it open?": ("1941", 15),
        "When was Ann Berg born?": ("Ann Berg", 15),
    }

    class Writer:
        def __init__(self, name):
            pass

        def replies(self, prompts, count):
            make.asked += prompts
            return [list(read) for _ in prompts]

        def chances(self, prompts, reply):
            return [0.5 if "close" in each else 1 for each in prompts]

    def reading(name):
        make.asked.append(name)
        return lambda pairs: [read[question] for question, _ in pairs]

    def make(kept=None, **keys):
        keys = {key.replace("__", "."): value for key, value in keys.items()}
        return lesson.make(
            presets.load("teach", {"data.path": folder, "writer.name": "t5"} | keys), kept
        )

    monkeypatch.setattr(t5, "T5", Writer)
    monkeypatch.setattr(checks, "_reading", reading)
    make.asked, make.folder = [], folder
    return make


def questions_of(found):
    return {text_of(x) for each in found.statements if each.answer for x in each.wordings}


def test_a_kept_question_names_its_subject_and_has_the_readers_whole_answer(make):
    assert questions_of(make()) == {
        "Who stars in Lumenfall? Ann Berg and Bo Karsk.",
        "Lumenfall (film): Who is in the film? Ann Berg and Bo Karsk.",
        "Lumenfall (film): When did it open? 1941.",
    }
    assert any('"1941"' in x and "Bo Karsk. It opened" in x for x in make.asked)


def test_nothing_is_asked_twice_and_a_run_needs_neither_the_cache_nor_the_hub(
    make, tmp_path, monkeypatch
):
    first, make.asked = make(), []
    assert make().statements == first.statements
    monkeypatch.setenv("KGPLM_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr(hub, "is_at_hand", lambda name: False)
    assert make(json.loads(json.dumps(first.replies))).statements == first.statements
    with pytest.warns(KgplmWarning, match="no questions are written"):
        assert len(make().statements) == 2
    assert not make.asked


def test_another_language_is_taught_as_it_is(make, capsys):
    assert not questions_of(make(data__language="de")) and not make.asked
    assert "only English" in capsys.readouterr().err


def test_saved_questions_give_the_same_lesson_without_the_writer(make, tmp_path):
    first = make()
    records = files.records(first.statements)
    lines = (
        json.dumps({"document": x.document, "wordings": x.wordings, "answer": x.answer})
        for x in records
    )
    (tmp_path / "saved.jsonl").write_text("\n".join(lines))
    again = make(data__statements=tmp_path / "saved.jsonl", writer__name="other")
    assert [x.wordings for x in again.statements] == [x.wordings for x in first.statements]


def test_a_question_that_two_documents_answer_differently_is_dropped(make, monkeypatch):
    for name, year in ("a.md", 1941), ("b.md", 1950):
        (make.folder / name).write_text(f"It opened in {year}.")
    last_year = lambda name: lambda pairs: [(text[-5:-1], 15) for _, text in pairs]  # noqa: E731
    monkeypatch.setattr(checks, "_reading", last_year)
    found = make()
    assert not questions_of(found) and found.written.dropped["ambiguous"]


def test_another_kind_of_model_is_refused(tiny_model):
    with pytest.raises(UserError, match=r"writer\.name: .* is not a Flan-T5"):
        t5.T5(str(tiny_model))
