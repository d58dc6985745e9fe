"""The replayed questions that look like the lesson's."""

import numpy as np
import transformers

from kgplm_jax import presets
from kgplm_jax.lessons.statement import MarkedSpan, Statement
from kgplm_jax.teaching import lookalikes
from kgplm_jax.teaching.rows import StatementRows


def test_they_have_the_lessons_words_but_not_its_names(tiny_source):
    tokenizer = tiny_source.tokenizer
    lesson = Statement("a", ((MarkedSpan("Orla"), " was born in ", MarkedSpan("Ostrary"), "."),))
    rows = StatementRows([lesson], tiny_source, presets.load("teach"))
    found = lookalikes.draw(rows, (["Ann"], ["Bo"]), 30)
    texts = {tokenizer.decode(ids).replace(" ", "") for ids, _ in found}
    assert "<s>Annwasbornin<mask>.</s>" in texts
    assert not any(name in text for text in texts for name in ("Orla", "Ostrary"))
    for ids, chances in found:
        assert [each > 0 for each in chances] == [each == tokenizer.mask_token_id for each in ids]


def test_the_near_names_are_neighbours_in_the_embeddings():
    tokenizer = transformers.AutoTokenizer.from_pretrained("distilroberta-base")
    embeddings = np.random.default_rng(0).normal(size=(len(tokenizer), 32))
    oslo, lima = tokenizer.encode(" Oslo Lima", add_special_tokens=False)
    embeddings[lima] = embeddings[oslo]
    near, wide = lookalikes.other_names(["Oslo"], [], tokenizer, embeddings)
    assert (
        "Lima" in near
        and len(near) == 8
        and "Paris" in wide
        and not {"Oslo", "The"} & {*near, *wide}
    )
