"""Passages from documents and from a stored corpus, and the rows that are packed from them."""

import json

import jax
import numpy as np
import pytest
import transformers

import kgplm_jax
from data_prep import reading
from data_prep.options import TextOptions
from kgplm_jax.pretraining.corruption import fake_names
from kgplm_jax.teaching import passages
from kgplm_jax.teaching.passages import MarkedSpan, Passage
from kgplm_jax.teaching.rewording import reword
from kgplm_jax.teaching.rows import PassageRows
from kgplm_jax.training import batches

NAMES = ["Zoë Berg", "Oslo", "St. Olaf Ltd. Works", "1941", "東京", "Lima"]
TEXTS = [
    "Zoë Berg was born in Oslo in 1941. She founded St. Olaf Ltd. Works (東京) 🎉! It rained.",
    "Lima is far. " + "and then they ran over a hill " * 30 + "to Oslo.",
]


@pytest.fixture(scope="module", params=["documents", "corpus"])
def sentences(request, tiny_model, tiny_source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("passages")
    with (folder / "texts.jsonl").open("w") as file:
        for text in TEXTS:
            places = [(text.index(name), len(name)) for name in NAMES if name in text]
            spans = [{"start": start, "end": start + size} for start, size in places]
            print(json.dumps({"text": text, "spans": spans}), file=file)
    options = {"tokenizer": tiny_model, "length": 512, "validation_share": 0}
    path = folder / "texts.jsonl"
    if request.param == "corpus":
        path = kgplm_jax.build_corpus(path, folder / "corpus", **options)
    return passages.of_sentences(
        reading.read(str(path), TextOptions()).sentences, tiny_source.tokenizer
    )


def test_the_sentences_hold_all_the_text_and_every_span_whole(sentences):
    documents = [" ".join(each.text for each in sentences if each.document == n) for n in (0, 1)]
    assert sorted(documents) == sorted(TEXTS)
    spans = [span.text for each in sentences for span in each.spans]
    assert sorted(spans) == sorted([*NAMES, "Oslo"])
    assert "She founded St. Olaf Ltd. Works (東京) 🎉!" in [each.text for each in sentences]
    assert max(each.length for each in sentences) <= 96


def test_a_replacement_has_as_many_tokens_and_is_another_entity(tiny_source):
    names = [MarkedSpan(f"{a}{b}", f"{a}{b}") for a in "QXZ" for b in ("q", "zq")]
    found = [Passage(("In ", name, "."), 5, 0) for name in names]
    made = passages.Replacements(found, tiny_source.tokenizer)
    row = PassageRows(found, tiny_source.tokenizer, 64, 0, 0, names=made.of).draw(0)
    fakes = np.asarray(fake_names(jax.random.key(0), row, made.table))
    for number in range(row.span_ids.max() + 1):
        old, new = (
            tiny_source.tokenizer.decode(x[row.span_ids == number]) for x in (row.tokens, fakes)
        )
        assert old != new and MarkedSpan(new.strip(), new.strip()) in names


def test_only_short_sentences_of_one_document_are_joined():
    shapes = [("a", 20, 0), ("b", 20, 0), ("c", 20, 0), ("d", 5, 1)]
    found = passages.joined(Passage((text,), size, number) for text, size, number in shapes)
    assert [each.text for each in found] == ["a b", "c", "d"]


def test_rewording_invents_nothing_and_can_name_the_topic_of_a_pronoun():
    passage = Passage(("She was born in ", MarkedSpan("Oslo"), "."), 7, 0, MarkedSpan("Ann"))
    texts = {passages.text_of(reword(passage, np.random.default_rng(seed))) for seed in range(200)}
    words = {word for text in texts for word in text.replace(".", " ").split()}
    assert words == {"She", "was", "born", "in", "Ann", "Oslo"}
    assert all(text.count("Ann") == text.count("Oslo") == 1 for text in texts)
    assert len(texts) > 10


@pytest.mark.parametrize("reworded", [0.0, 0.5])
def test_a_rows_spans_spell_the_names_and_every_name_is_drawn(sentences, tiny_source, reworded):
    tokenizer = tiny_source.tokenizer
    rows, seen = PassageRows(sentences, tokenizer, 128, reworded, seed=0), set()
    for row in map(rows.draw, range(30)):
        for number in range(row.span_ids.max() + 1):
            assert len(set(row.segments[row.span_ids == number])) == 1
            seen.add(tokenizer.decode(row.tokens[row.span_ids == number]).strip())
        for number in range(1, row.segments.max() + 1):
            ids = row.tokens[row.segments == number]
            assert (ids[0], ids[-1]) == (tokenizer.cls_token_id, tokenizer.sep_token_id)
    assert seen == set(NAMES)


def test_a_batch_depends_only_on_the_seed_and_the_step(sentences, tiny_source):
    def tokens(seed, steps):
        rows = PassageRows(sentences, tiny_source.tokenizer, 128, 0.5, seed)
        return [batch.tokens.tolist() for batch in batches.shuffled(rows, 2, seed, steps)]

    assert tokens(0, range(6))[4:] == tokens(0, range(4, 6)) != tokens(1, range(4, 6))


def sentences_of(text, names, tokenizer, folder):
    options = {"tokenizer": tokenizer, "names": names, "length": 512, "validation_share": 0}
    corpus = kgplm_jax.build_corpus([text], folder, **options)
    found = reading.read(str(corpus), TextOptions()).sentences
    return passages.of_sentences(found, transformers.AutoTokenizer.from_pretrained(tokenizer))


def test_a_fact_is_not_given_to_the_subject_of_another_paragraph(tiny_model, tmp_path):
    text = "Ann was born in Oslo.\nBo sat down. He was born in Lima. Rain fell on Rome and Paris."
    found = sentences_of(text, ["Ann", "Bo", "Oslo", "Lima", "Rome", "Paris"], tiny_model, tmp_path)
    pronoun, other = (
        " ".join(passages.text_of(reword(each, np.random.default_rng(n))) for n in range(50))
        for each in found[2:]
    )
    assert "Bo" in pronoun and "Ann" not in pronoun
    assert "Bo" not in other and "Ann" not in other


def test_a_wrapped_line_does_not_end_a_sentence_but_a_heading_does(tiny_model, tmp_path):
    line = "They ran over a hill and then they sat down in the middle of"
    found = sentences_of(f"A heading\n{line}\nOslo.", ["Oslo"], tiny_model, tmp_path)
    assert [each.text for each in found] == ["A heading", f"{line} Oslo."]


def test_an_uncased_wordpiece_tokenizer_gives_the_same_sentences(tmp_path):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "ann", "ran", "3", "5", ".", "km"]
    tokenizer = transformers.BertTokenizer(vocab={word: n for n, word in enumerate(words)})
    tokenizer.save_pretrained(tmp_path / "bert")
    found = sentences_of("Ann ran 3.5 km. Ann ran.", ["Ann"], tmp_path / "bert", tmp_path / "c")
    assert [each.text for each in found] == ["ann ran 3. 5 km.", "ann ran."]
    row = PassageRows(found[:1], tokenizer, 12, 0, seed=0).draw(0)
    assert row.tokens.tolist()[:9] == tokenizer("Ann ran 3.5 km.").input_ids
    assert np.flatnonzero(row.span_ids >= 0).tolist() == [1]
