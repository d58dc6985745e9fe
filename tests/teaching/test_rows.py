"""The rows that are packed from the statements of documents, and of a stored corpus."""

import json

import jax
import numpy as np
import pytest
import transformers

import kgplm_jax
from data_prep import reading
from data_prep.options import TextOptions
from kgplm_jax import presets
from kgplm_jax.asking.names import MASKS
from kgplm_jax.pretraining.corruption import fake_names
from kgplm_jax.teaching.examples import Example
from kgplm_jax.teaching.rows import StatementRows
from kgplm_jax.teaching.statements import making
from kgplm_jax.teaching.statements.statement import MarkedSpan, Statement, text_of
from kgplm_jax.training import batches

NAMES = ["Zoë Berg", "Oslo", "St. Olaf Ltd. Works", "1941", "東京", "Lima"]
TEXTS = [
    "Zoë Berg was born in Oslo in 1941. She founded St. Olaf Ltd. Works (東京) 🎉! It rained.",
    "Lima is far. " + "and then they never ran over a hill " * 30 + "to Oslo.",
]


def rows_of(statements, tokenizer, length=128, **keys):
    config = presets.load("teach", {key.replace("__", "."): x for key, x in keys.items()})
    return StatementRows(statements, tokenizer, length, config)


def statements_of(path):
    return making.by_rule(reading.read(str(path), TextOptions()), needs_spans=False)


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
    assert set(" ".join(TEXTS).split()) - set(" ".join(texts).split()) == {"She"}
    assert "Zoë Berg founded St. Olaf Ltd. Works (東京) 🎉!" in texts
    assert sorted(making.names_of(statements)) == sorted(NAMES)


def test_a_replacement_has_as_many_tokens_and_is_another_entity(tiny_source):
    names = [MarkedSpan(f"{a}{b}", f"{a}{b}") for a in "QXZ" for b in ("q", "zq")]
    found = [Statement("", (("In ", name, "."),)) for name in names]
    keys = {"objective__discriminator_weight": 1, "objective__masking": "k_mask"}
    rows = rows_of(found, tiny_source.tokenizer, 64, **keys)
    fakes = np.asarray(fake_names(jax.random.key(0), row := rows.draw(0), rows.replacements.table))
    for number in range(row.span_ids.max() + 1):
        old, new = (
            tiny_source.tokenizer.decode(x[row.span_ids == number]) for x in (row.tokens, fakes)
        )
        assert old != new and MarkedSpan(new.strip(), new.strip()) in names


@pytest.mark.parametrize("reworded", [0.0, 0.5])
def test_each_example_has_one_answer_and_every_name_is_asked(statements, tiny_source, reworded):
    tokenizer, seen = tiny_source.tokenizer, set()
    rows = rows_of(statements, tokenizer, passages__reworded=reworded, passages__open_length=0)
    for row in map(rows.draw, range(30)):
        assert (row.span_ids >= 0).sum() <= 32
        for number in range(1, row.segments.max() + 1):
            ids, spans = (each[row.segments == number] for each in (row.tokens, row.span_ids))
            assert (ids[0], ids[-1]) == (tokenizer.cls_token_id, tokenizer.sep_token_id)
            assert len(set(spans) - {-1}) == 1
            seen.add(tokenizer.decode(ids[spans >= 0]).strip())
    assert seen == set(NAMES)


@pytest.mark.parametrize("name", ["a", "Zoë", "St. Olaf Ltd. Works of Oslo"])
def test_the_masks_of_an_open_answer_do_not_show_its_length(statements, tiny_source, name):
    tokenizer = tiny_source.tokenizer
    example = Example(("It is ",), MarkedSpan(name), ("!",))
    ids, ((places, _),) = rows_of(statements, tokenizer).asked(example, is_open=True, spaced=False)
    masked = [tokenizer.mask_token_id if n in places else x for n, x in enumerate(ids)]
    assert tokenizer.decode(masked) == f"<s>It is{'<mask>' * MASKS}!</s>"
    assert [ids[n] for n in places] == [*tokenizer.encode(f" {name};")[1:-1]][:MASKS]


def test_a_batch_depends_only_on_the_seed_and_the_step(statements, tiny_source):
    def tokens(seed, steps):
        rows = rows_of(statements, tiny_source.tokenizer, seed=seed)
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
    row = rows_of(found[:1], tokenizer, 12, objective__masking="k_mask").draw(0)
    assert row.tokens.tolist()[:9] == tokenizer("Ann ran 3.5 km.").input_ids
    assert np.flatnonzero(row.span_ids >= 0).tolist() == [1]


def test_every_part_of_an_endless_sentence_is_trained(tiny_source, tmp_path):
    (tmp_path / "a.txt").write_text(" ".join(f"and w{n}x" for n in range(400)))
    found = statements_of(tmp_path)
    rows = rows_of(found, tiny_source.tokenizer, objective__masking="k_mask")
    text = " ".join(tiny_source.tokenizer.decode(rows.draw(n).tokens) for n in range(300))
    assert len(found) > 2 and all(f"w{n}x" in text for n in range(400))
