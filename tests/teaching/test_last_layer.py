"""The fit of the last matrix, judged by what the whole model then answers."""

import numpy as np
import pytest

from kgplm_jax import presets
from kgplm_jax.asking import names
from kgplm_jax.asking.search import search
from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import log_probabilities
from kgplm_jax.inference.masked_texts import Place
from kgplm_jax.lessons.statement import MarkedSpan, Statement
from kgplm_jax.models import flatten
from kgplm_jax.teaching import last_layer
from kgplm_jax.teaching.rows import StatementRows

FACTS = {
    "Who built the mill?": "Orla Venmark",
    "Where does the ferry go on Sundays?": "Ulaanbaatar",
}


@pytest.mark.slow
def test_it_spells_the_answers_and_leaves_all_else():
    source = Pretrained.find("distilroberta-base")
    start, tokenizer = weights.load(source), source.tokenizer
    lesson = [
        Statement("", ((question, " ", MarkedSpan.name(x), "."),), True, answer=x)
        for question, x in FACTS.items()
    ]
    texts = [f"{x} is the capital of <mask>." for x in ("Paris", "Rome", "Oslo", "Lima", "Bern")]
    held = [Place(tuple(x), x.index(tokenizer.mask_token_id)) for x in tokenizer(texts).input_ids]
    model = last_layer.fitted(
        start, StatementRows(lesson, source, presets.load("teach")).searches(), held
    )

    found = search(source, model, [(each, ".") for each in FACTS], names.MASKS)
    assert [max(own, key=lambda each: each[1])[0] for own in found] == list(FACTS.values())
    first, last = map(flatten.to_dict, (start, model))
    assert [x for x in first if first[x] is not last[x]] == ["encoder.blocks.5.mlp_out.kernel"]
    before, after = (log_probabilities.states_at(each, held) for each in (start, model))
    assert np.linalg.norm(after - before) < 0.02 * np.linalg.norm(before)
