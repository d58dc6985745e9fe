"""ModernBERT and DistilBERT against PyTorch `transformers`: logits, gradients and dropout."""

import json
import shutil

import jax
import numpy as np
import pytest
import torch
import transformers

from data_prep.common.errors import UserError
from data_prep.common.tokenizer import for_plain_text
from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.models import heads, transformer
from kgplm_jax.models.heads import KgPLM, QAModel
from kgplm_jax.models.transformer import Compute
from kgplm_jax.pretraining.retention import built_in
from tests.reference import models

SAVE = {"modernbert": models.save_tiny_modernbert, "distilbert": models.save_tiny_distilbert}
STOCK = {
    KgPLM: transformers.AutoModelForMaskedLM,
    QAModel: transformers.AutoModelForQuestionAnswering,
}
# One text that fills its row, and a packed row with padding. The tiny ModernBERT's window is 4.
SEGMENTS = np.stack([np.ones(50, int), np.repeat([1, 2, 3, 0], [3, 27, 14, 6])])


def logits_of(model, tokens, segments, seeds=None):
    hidden = model.encoder(tokens, segments, seeds)
    return model.bounds(hidden, seeds) if isinstance(model, QAModel) else model.predict(hidden)


def stock_logits(model, tokens, segments):
    """Runs each text alone. Returns the logits of all real tokens, in the order of the rows."""
    found = []
    for row, piece in models.pieces(torch.tensor(segments)):
        output = model(torch.tensor(tokens)[row, piece][None])
        found.append(output.logits[0] if "logits" in output else torch.cat(output[:2]).T)
    return torch.cat(found)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["answerdotai/ModernBERT-base", "distilbert/distilbert-base-uncased"]
)
def test_pretrained_logits_agree_past_the_window_in_a_packed_row(name):
    source, sentences = Pretrained.find(name), built_in.sentences(built_in.HELD_OUT_TEXT)
    short, long = source.tokenizer([sentences[0], " ".join(sentences[1:9])]).input_ids
    assert len(long) > 2 * source.sizes.window
    tokens = np.array([short + long + [0] * 5])
    segments = np.repeat([1, 2, 0], [len(short), len(long), 5])[None]
    with jax.default_matmul_precision("highest"):
        ours = np.asarray(logits_of(weights.load(source), tokens, segments))
    with torch.no_grad():
        expected = stock_logits(STOCK[KgPLM].from_pretrained(name), tokens, segments)
    assert np.abs(ours[segments > 0] - expected.numpy()).max() < 1e-3


@pytest.mark.parametrize(
    ("family", "kind", "compute"),
    [
        ("modernbert", KgPLM, Compute()),
        ("modernbert", QAModel, Compute(attention="fused", remat=True)),
        ("distilbert", KgPLM, Compute()),
        ("distilbert", QAModel, Compute()),
    ],
)
def test_logits_and_every_gradient_agree(family, kind, compute, tmp_path):
    source = Pretrained.find(str(SAVE[family](tmp_path, STOCK[kind])))
    draws, is_real = np.random.default_rng(0), SEGMENTS > 0
    tokens = draws.integers(10, 200, SEGMENTS.shape)
    stock = STOCK[kind].from_pretrained(tmp_path)
    expected = stock_logits(stock, tokens, SEGMENTS)
    direction = draws.normal(size=expected.shape).astype(np.float32) / len(expected)
    expected.backward(torch.tensor(direction))

    @jax.jit
    def both(model):
        logits, backward = jax.vjp(lambda each: logits_of(each, tokens, SEGMENTS)[is_real], model)
        return logits, *backward(direction)

    with jax.default_matmul_precision("highest"):
        logits, gradients = both(weights.load(source, compute, kind=kind))
    np.testing.assert_allclose(logits, expected.detach(), atol=5e-5)
    ours = weights.to_theirs(gradients, source.family)
    theirs = dict(stock.named_parameters())
    assert {name for name in ours if not name.startswith("discriminator.")} == set(theirs)
    for name, weight in theirs.items():
        np.testing.assert_allclose(ours[name], weight.grad, atol=2e-5, rtol=1e-4, err_msg=name)


def test_modernbert_in_bfloat16_is_close_to_float32(tiny_modernbert):
    source = Pretrained.find(str(tiny_modernbert))
    tokens = np.random.default_rng(0).integers(10, 200, SEGMENTS.shape)
    narrow, wide = (
        jax.jit(logits_of)(weights.load(source, Compute(dtype)), tokens, SEGMENTS)
        for dtype in ("bfloat16", "float32")
    )
    assert 0 < np.linalg.norm(narrow - wide) / np.linalg.norm(wide) < 0.03


@pytest.mark.parametrize(
    ("family", "rates"),
    [
        ("modernbert", {"embedding_dropout": 0.1, "mlp_dropout": 0.1, "classifier_dropout": 0.3}),
        ("distilbert", {"dropout": 0.1, "qa_dropout": 0.3}),
    ],
)
def test_dropout_is_where_pytorch_has_it(family, rates, tmp_path, monkeypatch):
    """Both sides list the rate and the width of each dropout, apart from the attention weights'."""
    SAVE[family](tmp_path, STOCK[QAModel], attention_dropout=0.2, **rates)
    ours, theirs = [], []

    def record(x, seeds, rate):
        ours.extend([(rate, x.shape[-1])] if rate and seeds is not None else [])
        return x

    for module in transformer, heads:
        monkeypatch.setattr(module, "dropout", record)
    monkeypatch.setattr(transformer, "_apply_block", transformer.Block.__call__)
    monkeypatch.setattr(transformer.Transformer, "embed", transformer.Transformer.embed.__wrapped__)
    model = weights.load(Pretrained.find(str(tmp_path)), kind=QAModel)
    jax.eval_shape(logits_of, model, SEGMENTS, SEGMENTS, np.uint32([1, 2]))

    stock = STOCK[QAModel].from_pretrained(tmp_path)
    for module in stock.modules():
        if isinstance(module, torch.nn.Dropout):
            module.register_forward_hook(lambda own, _, y: theirs.append((own.p, y.shape[-1])))
    stock(torch.tensor(SEGMENTS))
    assert ours == theirs and {rate for rate, _ in ours} >= {0.1, 0.3}


@pytest.mark.filterwarnings("error::data_prep.common.errors.KgplmWarning")
def test_modernberts_answer_head_starts_from_the_lm_head_and_never_from_a_classifier(
    tiny_modernbert, tmp_path, capsys
):
    source = Pretrained.find(str(tiny_modernbert))
    capsys.readouterr()
    reader, masked_lm = weights.load(source, kind=QAModel), weights.load(source)
    np.testing.assert_array_equal(
        reader.head.dense.kernel[...], masked_lm.lm_head.dense.kernel[...]
    )
    assert capsys.readouterr().err == ""

    models.save_tiny_modernbert(tmp_path, transformers.AutoModelForSequenceClassification)
    assert Pretrained.find(str(tmp_path)).has_head("classifier")
    assert not Pretrained.find(str(tmp_path)).has_head("qa_outputs")


def test_modernberts_offsets_leave_out_the_space_before_a_word(tiny_modernbert):
    tokenizer, text = Pretrained.find(str(tiny_modernbert)).tokenizer, "Ann was in Oslo"
    stock = tokenizer(text, text).encodings[0]
    ours = for_plain_text(tokenizer).encode(text, text)
    assert (ours.ids, ours.sequence_ids) == (stock.ids, stock.sequence_ids)
    assert [text[start:end] for start, end in ours.offsets if end] == 2 * text.split()
    assert " Oslo" in [text[start:end] for start, end in stock.offsets]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "deberta-v2"}, "deberta-v2 model.* bert, distilbert, modernbert, roberta"),
        ({"model_type": "made-up"}, "made-up model.* bert, distilbert, modernbert, roberta"),
        ({"hidden_activation": "silu"}, "hidden_activation=gelu"),
        ({"norm_bias": True}, "norm_bias=False"),
        ({"rope_scaling": {"rope_type": "linear", "factor": 2.0}}, "'rope_type': 'default'"),
    ],
)
def test_another_family_or_variant_is_refused(tiny_modernbert, tmp_path, change, message):
    config = shutil.copytree(tiny_modernbert, tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(UserError, match=message):
        Pretrained.find(str(config.parent))
