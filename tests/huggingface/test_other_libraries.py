"""The manual's examples of going on from an export in other libraries."""

import re
from pathlib import Path

import numpy as np
import pytest

from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.pretrained import Pretrained

PAGE = Path(__file__).parents[2] / "docs/classification.md"


@pytest.mark.slow
@pytest.mark.parametrize(
    "family", ["tiny_model", "tiny_bert", "tiny_distilbert", "tiny_modernbert"]
)
def test_the_examples_start_from_the_exported_weights(family, request, tmp_path, monkeypatch):
    source = Pretrained.find(str(request.getfixturevalue(family)))
    model = weights.load(source)
    weights.export(model, source, tmp_path / "run/export", discriminator=True)
    monkeypatch.chdir(tmp_path)
    exec("".join(re.findall(r"(?ms)^```python\n(.*?)^```", PAGE.read_text())), names := {})

    moved = (
        names["tagger"].get_input_embeddings().weight.detach().numpy() - model.encoder.words[...]
    )
    assert 0 < np.abs(moved).max() < 1e-4
    tokens = np.array([source.tokenizer.encode("Ann lives in Oslo.")])
    hidden = model.encoder(tokens, np.ones_like(tokens))
    np.testing.assert_allclose(names["vectors"][0], hidden[0].mean(0), atol=1e-4)
