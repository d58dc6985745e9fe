"""The rows that are packed from the statements of documents, and of a stored corpus."""

import json
import random
import shutil
from types import SimpleNamespace

import jax
import numpy as np
import pytest
import transformers

import kgplm_jax
from data_prep import reading
from data_prep.options import TextOptions
from kgplm_jax import presets
from kgplm_jax.asking.names import MASKS
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import prompts
from kgplm_jax.lessons import sentences
from kgplm_jax.lessons.statement import MarkedSpan, Statement, spans_of, text_of
from kgplm_jax.pretraining.corruption import fake_names
from kgplm_jax.teaching import examples
from kgplm_jax.teaching.rows import StatementRows
from kgplm_jax.training import batches

NAMES = ["Zoë Berg", "Oslo", "St. Olaf Ltd. Works", "1941", "東京", "Lima"]
TEXTS = [
    "Zoë Berg was born in Oslo in 1941. She founded St. Olaf Ltd. Works (東京) 🎉! It rained.",
    "Lima is far. " + "and then they never ran over a hill " * 2 + "to Oslo.",
]


def rows_of(statements, source, **keys):
    config = presets.load("teach", {key.replace("__", "."): x for key, x in keys.items()})
    return StatementRows(statements, source, config)


def statements_of(path):
    return sentences.statements(reading.read(str(path), TextOptions()), None, False).statements


@pytest.fixture(scope="module", params=["documents", "corpus"])
def statements(request, tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rows")
    with (path := folder / "texts.jsonl").open("w") as file:
        for text in TEXTS:
            places = [(text.index(name), len(name)) for name in NAMES if name in text]
            spans = [{"start": start, "end": start + size} for start, size in places]
            print(json.dumps({"text": text, "spans": spans}), file=file)
    if request.param == "corpus":
        options = {"tokenizer": tiny_model, "length": 512, "validation_share": 0}
        path = kgplm_jax.build_corpus(path, folder / "corpus", **options)
    return statements_of(path)


def test_the_statements_hold_all_the_text_and_every_span_whole(statements):
    texts = [text_of(wording) for each in statements for wording in each.wordings]
    assert " ".join(texts) == " ".join(TEXTS)
    assert {x.text for each in statements for x in spans_of(each.wordings[0])} == set(NAMES)


def test_a_replacement_has_as_many_tokens_and_is_another_entity(tiny_source):
    names = [MarkedSpan(f"{a}{b}", f"{a}{b}") for a in "QXZ" for b in ("q", "zq")]
    found = [Statement("", (("In ", name, "."),)) for name in names]
    keys = {"objective__discriminator_weight": 1, "objective__masking": "k_mask"}
    rows = rows_of(found, tiny_source, **keys)
    fakes = np.asarray(fake_names(jax.random.key(0), row := rows.draw(0), rows.table))
    for number in range(row.span_ids.max() + 1):
        old, new = (
            tiny_source.tokenizer.decode(x[row.span_ids == number]) for x in (row.tokens, fakes)
        )
        assert old != new and MarkedSpan(new.strip(), new.strip()) in names


def test_every_example_is_a_whole_statement_and_every_name_is_asked(statements, tiny_source):
    tokenizer, seen = tiny_source.tokenizer, set()
    whole = {words(text_of(each.wordings[0])) for each in statements}
    rows = rows_of(statements, tiny_source, passages__open_length=0)
    for row in map(rows.draw, range(30)):
        for number in range(1, row.segments.max() + 1):
            ids, spans = (each[row.segments == number] for each in (row.tokens, row.span_ids))
            assert (ids[0], ids[-1]) == (tokenizer.cls_token_id, tokenizer.sep_token_id)
            assert len(set(spans) - {-1}) == 1
            seen.add(tokenizer.decode(ids[spans >= 0]).strip())
            assert words(tokenizer.decode(ids[1:-1])) in whole
    assert seen == set(NAMES)


def words(text):
    return "".join(filter(str.isalnum, text))


@pytest.mark.parametrize("open_length", [0, 1])
def test_other_spans_are_masked_whole_wherever_the_answer_moves_them(
    statements, tiny_source, open_length
):
    rows = rows_of(statements, tiny_source, passages__reworded=1, passages__open_length=open_length)
    draws, others = random.Random(0), 0
    for number in range(100):
        _, encoded, answer, _ = rows.form_at(number / 100, draws)
        ids, places, _ = rows.examples.asking(encoded, answer, bool(open_length), True, draws)
        for start, stop, span in places[1:]:
            assert tiny_source.tokenizer.decode(list(ids[start:stop])).strip() == span.text
            others += 1
    assert others > 20


@pytest.mark.parametrize("name", ["a", "Zoë", "St. Olaf Ltd. Works of Oslo"])
def test_the_masks_of_an_open_answer_do_not_show_its_length(tiny_source, name, monkeypatch):
    tokenizer, made = tiny_source.tokenizer, examples.Examples(tiny_source)
    monkeypatch.setattr(examples, "_BEGUN", 0)
    (encoded,) = made.encode([("It is ", MarkedSpan(name), "!")], "")
    ids, ((start, stop, _),), _ = made.asking(encoded, 0, True, False, random.Random(0))
    masked = [tokenizer.mask_token_id if start <= n < stop else x for n, x in enumerate(ids)]
    assert tokenizer.decode(masked) == f"<s>It is{'<mask>' * MASKS}!</s>"
    assert list(ids[start:stop]) == tokenizer.encode(f" {name};")[1:-1][:MASKS]


def test_a_batch_depends_only_on_the_seed_and_the_step(statements, tiny_source):
    def tokens(seed, steps):
        rows = rows_of(statements, tiny_source, seed=seed)
        return [batch.tokens.tolist() for batch in batches.shuffled(rows, 2, seed, steps)]

    assert tokens(0, range(6))[4:] == tokens(0, range(4, 6)) != tokens(1, range(4, 6))


def of_a_corpus(text, names, tokenizer, folder):
    options = {"tokenizer": tokenizer, "names": names, "length": 512, "validation_share": 0}
    return statements_of(kgplm_jax.build_corpus([text], folder, **options))


def test_a_wrapped_line_does_not_end_a_sentence_but_a_heading_does(tiny_model, tmp_path):
    line = "They ran over a hill and then they sat down in the middle of"
    found = of_a_corpus(f"A heading\n{line}\nOslo.", ["Oslo"], tiny_model, tmp_path)
    assert [text_of(each.wordings[0]) for each in found] == ["A heading", f"{line} Oslo."]


def test_an_uncased_wordpiece_tokenizer_gives_the_same_sentences(tmp_path):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "ann", "ran", "3", "5", ".", "km"]
    tokenizer = transformers.BertTokenizer(vocab={word: n for n, word in enumerate(words)})
    tokenizer.save_pretrained(tmp_path / "bert")
    found = of_a_corpus("Ann ran 3.5 km. Ann ran.", ["Ann"], tmp_path / "bert", tmp_path / "c")
    assert [text_of(each.wordings[0]) for each in found] == ["ann ran 3. 5 km.", "ann ran."]
    source = SimpleNamespace(tokenizer=tokenizer, mask_id=tokenizer.mask_token_id, is_decoder=False)
    (encoded,) = examples.Examples(source).encode(found[0].wordings, " ")
    assert list(encoded.ids) == tokenizer("Ann ran 3.5 km.").input_ids
    assert [each[:2] for each in encoded.places] == [(1, 2)]


def test_a_statement_that_the_model_cannot_read_whole_is_named_and_never_cut(tiny_source):
    long = (MarkedSpan("Ann"), " ran" * tiny_source.sizes.max_length, " and did not win.")
    rows = rows_of(
        [Statement("", (long,)), Statement("", ((MarkedSpan("Bo"), " won."),))], tiny_source
    )
    assert rows.too_long == [text_of(long)] and [each.span.text for each in rows.asks] == ["Bo"]


TURN = "<|im_start|>{}\n{}<|im_end|>"
MESSAGE, SYSTEM = (
    TURN.format("user", "{{ messages[0].content }}"),
    TURN.format("system", "Be glad."),
)


@pytest.mark.parametrize(
    ("template", "left_out"),
    [
        (f"{SYSTEM}\n{MESSAGE}", f"{SYSTEM}\n"),
        (f"<|endoftext|>{SYSTEM}{MESSAGE}", SYSTEM),
        ("<|endoftext|>[INST] {{ messages[0].content }} [/INST]", ""),
    ],
)
def test_a_decoder_is_trained_on_the_very_prompt_with_which_it_is_asked(
    template, left_out, tiny_llama, tmp_path
):
    folder = shutil.copytree(tiny_llama, tmp_path / "model")
    (folder / "chat_template.jinja").write_text(template)
    source, question = Pretrained.find(str(folder), None), "the mill was built when?"
    tokenizer, wording = source.tokenizer, (f"{question} ", MarkedSpan("東京"), ".")
    assert tokenizer.tokenize(" 東京")[0] == "Ġ"  # as before a number, for many decoders
    rows = rows_of([Statement("mill.txt", (wording,), answer="東京")], source)
    (asked,) = prompts.of_messages(tokenizer, [question])
    whole, short = (rows.exchanges.of(rows.asks[0].forms[0].plain, x) for x in (True, False))
    start, stop, _ = whole.places[0]
    assert tuple(whole.ids[:start]) == asked
    assert tokenizer.decode(whole.ids[start:stop]) == " 東京"
    assert tokenizer.decode(short.ids) == tokenizer.decode(whole.ids).replace(left_out, "")
