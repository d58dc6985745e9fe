"""Each family of decoders beside `transformers`: logits, gradients, checkpoints and exports."""

import json
import re
import shutil

import jax
import numpy as np
import pytest
import torch

import kgplm_jax
from data_prep.corpus import Row
from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.models import flatten
from kgplm_jax.pretraining.next_token import NextTokenTask
from kgplm_jax.pretraining.settings import ObjectiveConfig
from tests.reference import decoders
from tests.reference.models import pieces
from tests.runs import read


def packed(lengths, vocabulary):
    draws = np.random.default_rng(0)
    segments = np.array([np.repeat([1, 2, 0], each) for each in lengths], np.int32)
    tokens = draws.integers(vocabulary, size=segments.shape, dtype=np.int32)
    return Row(tokens, segments, draws.integers(-1, 1, segments.shape, np.int32), tokens, tokens)


def total_loss(model, rows):
    task = NextTokenTask(ObjectiveConfig(other_weight=0.25))
    return task.measure(model, rows, None, None)["lm_loss"].total


def assert_parity(name, lengths, tolerance):
    """PyTorch gets each document alone, in float64: in float32 it is ten times less exact."""
    source, (theirs, _) = Pretrained.find(str(name), None), decoders.stock(name)
    model, rows = weights.load(source), packed(lengths, 500)
    logits, total = model.predict(model.decoder(rows.tokens, rows.segments)), 0
    for row, piece in pieces(torch.tensor(rows.segments)):
        tokens, spans = (torch.tensor(x[row])[piece].long() for x in (rows.tokens, rows.span_ids))
        expected = theirs.double()(tokens[None]).logits[0]
        np.testing.assert_allclose(logits[row, piece.numpy()], expected.detach(), atol=tolerance)
        losses = torch.nn.functional.cross_entropy(expected[:-1], tokens[1:], reduction="none")
        total += (losses * torch.where(spans[1:] >= 0, 1, 0.25)).sum()
    total.backward()
    loss, gradients = jax.jit(jax.value_and_grad(total_loss))(model, rows)
    assert loss == pytest.approx(total.item(), rel=1e-4)
    found, expected = weights.to_theirs(gradients, source.family), dict(theirs.named_parameters())
    assert found.keys() == expected.keys()
    for key, gradient in found.items():
        right = expected[key].grad.numpy()
        assert abs(gradient - right).max() <= tolerance * max(1, abs(right).max()), key


@pytest.mark.parametrize("name", decoders.VARIANTS)
def test_logits_and_gradients_on_packed_rows_are_pytorchs(name, tiny_decoder):
    assert_parity(tiny_decoder(name), [(70, 5, 0), (9, 40, 26)], 1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", [decoders.GPT2, decoders.SMOL])
def test_and_those_of_the_released_models(name):
    assert_parity(name, [(9, 6, 1)], 1e-3)


def test_the_loss_never_holds_a_whole_batchs_logits(tiny_llama):
    source = Pretrained.find(str(tiny_llama), None)
    rows = packed([(100, 100, 56)] * 8, 500)
    program = jax.jit(jax.grad(total_loss)).lower(weights.load(source), rows).as_text()
    shapes = re.findall(rf"tensor<([\dx]+)x{source.sizes.vocabulary}xf32>", program)
    assert max(np.prod(list(map(int, each.split("x")))) for each in shapes) == rows.tokens.size // 4


def test_a_sharded_bfloat16_checkpoint_loads_and_its_export_is_a_chat_model(tiny_decoder, tmp_path):
    theirs, tokenizer = decoders.stock(tiny_decoder("qwen3"))
    theirs.generation_config.update(repetition_penalty=1.3, eos_token_id=[5, 7])
    theirs.bfloat16().save_pretrained(tmp_path / "start", max_shard_size="100KB")
    tokenizer.save_pretrained(tmp_path / "start")
    assert len(list(tmp_path.glob("start/model-*.safetensors"))) > 1
    source = Pretrained.find(str(tmp_path / "start"), None)
    weights.export(model := weights.load(source), source, tmp_path / "export")

    again, words = decoders.stock(tmp_path / "export")
    for key, expected in theirs.state_dict().items():
        assert torch.equal(again.state_dict()[key], expected.float())
    assert words.chat_template == decoders.TEMPLATE
    assert again.generation_config.repetition_penalty == 1.3
    assert read(tmp_path / "export/config.json")["architectures"] == ["Qwen3ForCausalLM"]
    assert "decoder.output" in flatten.to_dict(model)
    ours = kgplm_jax.load(tmp_path / "start").generate(["Ann was", "Bo"], 20, chat=True)
    assert ours == decoders.generate(tmp_path / "export", ["Ann was", "Bo"], 20, chat=True)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True}),
        ("gpt2", {"activation_function": "relu"}),
        ("llama", {"attention_bias": True}),
        ("llama", {"hidden_act": "gelu"}),
        ("llama", {"quantization_config": {"quant_method": "gptq"}}),
        ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 2, "rope_theta": 1e4}}),
        ("llama", {"rope_parameters": {"rope_theta": 1e4, "partial_rotary_factor": 0.5}}),
        ("llama", {"rope_scaling": {"type": "dynamic", "factor": 2.0}}),
        ("qwen2", {"use_sliding_window": True}),
    ],
)
def test_a_variant_that_would_be_computed_wrongly_is_refused(name, change, tiny_decoder, tmp_path):
    config = shutil.copytree(tiny_decoder(name), tmp_path / "model") / "config.json"
    stored = read(config)
    if "rope_scaling" in change:
        del stored["rope_parameters"]
    config.write_text(json.dumps(stored | change))
    with pytest.raises(kgplm_jax.UserError, match="is not supported"):
        kgplm_jax.load(config.parent)
