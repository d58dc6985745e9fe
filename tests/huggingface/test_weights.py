"""The model, its loading and its export, against PyTorch `transformers`."""

import json
import shutil

import jax
import numpy as np
import pytest
import safetensors.numpy
import torch
import transformers

from data_prep.common.errors import KgplmWarning, UserError
from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.models import flatten
from kgplm_jax.models.heads import KgPLM, QAModel
from kgplm_jax.models.transformer import Compute

TEXTS = [
    "Christopher Nolan was born in London, and directed Inception in 2010.",
    "Short.",
    "Ærøskøbing is a town on a small Danish island.",
]


@jax.jit
def logits_of(model, tokens, segments):
    return model.lm_head(model.encoder(tokens, segments), model.encoder)


def assert_logits_agree(name, compute=Compute(), tolerance=1e-3):
    """Rows 0 to 2 hold one text each, and padding. Row 3 holds all three."""
    source = Pretrained.find(str(name))
    texts = source.tokenizer(TEXTS).input_ids
    tokens = np.full((4, 96), source.tokenizer.pad_token_id)
    segments, end = np.zeros((4, 96), int), 0
    for number, text in enumerate(texts):
        for place in (number, slice(len(text))), (3, slice(end, end := end + len(text))):
            tokens[place], segments[place] = text, number + 1
    with jax.default_matmul_precision("highest"):
        ours = np.asarray(logits_of(weights.load(source, compute), tokens, segments))
    theirs = transformers.AutoModelForMaskedLM.from_pretrained(name, dtype=torch.float32)
    for number, text in enumerate(texts):
        expected = theirs(torch.tensor([text])).logits[0].detach()
        for row in (number, 3):
            np.testing.assert_allclose(
                ours[row, segments[row] == number + 1], expected, atol=tolerance
            )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["roberta-base", "bert-base-cased"])
def test_pretrained_logits_agree_on_padded_and_packed_rows(name):
    assert_logits_agree(name)


@pytest.mark.parametrize(
    ("compute", "tolerance"),
    [(Compute(), 2e-5), (Compute("bfloat16"), 0.06)],
)
def test_a_small_models_logits_agree(tiny_model, compute, tolerance):
    assert_logits_agree(tiny_model, compute, tolerance)


def test_weights_in_several_files_and_in_bfloat16_load(tiny_model, tmp_path):
    model = transformers.AutoModelForMaskedLM.from_pretrained(tiny_model, dtype=torch.bfloat16)
    model.save_pretrained(tmp_path, max_shard_size="50KB")
    transformers.AutoTokenizer.from_pretrained(tiny_model).save_pretrained(tmp_path)
    assert (tmp_path / "model.safetensors.index.json").exists()
    assert_logits_agree(tmp_path)


def test_an_export_loads_whole_in_transformers_and_keeps_its_discriminator(tiny_model, tmp_path):
    source = Pretrained.find(str(tiny_model))
    model = jax.tree.map(lambda weight: weight + 0.01, weights.load(source, Compute(), seed=1))
    weights.export(model, source, tmp_path / "export", discriminator=True)

    theirs, found = transformers.AutoModelForMaskedLM.from_pretrained(
        tmp_path / "export", output_loading_info=True
    )
    assert not any(found.values())
    assert theirs.lm_head.decoder.weight is theirs.roberta.embeddings.word_embeddings.weight
    again = weights.load(Pretrained.find(str(tmp_path / "export")), Compute(), seed=2)
    np.testing.assert_equal(flatten.to_dict(again), jax.device_get(flatten.to_dict(model)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "gpt2"}, "is a gpt2 model"),
        ({"hidden_act": "relu"}, "hidden_act=gelu"),
        ({"tie_word_embeddings": False}, "tie_word_embeddings=True"),
        ({"kgplm_format_version": 2}, "newer export format"),
        ({"vocab_size": 100}, "more tokens than the model"),
        ({"intermediate_size": 64}, "does not have the shape"),
        ({"num_hidden_layers": 3}, "has no weight roberta.encoder.layer.2"),
    ],
)
def test_a_model_that_we_would_compute_wrongly_is_refused(tiny_model, tmp_path, change, message):
    config = shutil.copytree(tiny_model, tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(UserError, match=message):
        weights.load(Pretrained.find(str(config.parent)), Compute())


def test_cut_off_or_absent_weights_are_named(tiny_model, tmp_path):
    file = shutil.copytree(tiny_model, tmp_path / "model") / "model.safetensors"
    source = Pretrained.find(str(file.parent))
    file.write_bytes(file.read_bytes()[:50_000])
    with pytest.raises(UserError, match="is damaged"):
        weights.load(source)
    file.unlink()
    with pytest.raises(UserError, match=r"has no model\.safetensors"):
        weights.load(source)


def test_logits_agree_with_fused_attention(tiny_model):
    assert_logits_agree(tiny_model, Compute(attention="fused"), 2e-5)


def add_tensors(file, *names):
    tensors = safetensors.numpy.load_file(file) if file.exists() else {}
    safetensors.numpy.save_file(tensors | dict.fromkeys(names, np.zeros(2, np.float32)), file)


@pytest.mark.parametrize(
    ("file", "tensor", "named"),
    [
        ("model", "entity_head.dense.weight", "`entity_head.dense`"),
        ("model", "roberta.encoder.layer.7.output.dense.bias", "layer.7"),
        ("model", "lm_head.gate.weight", "`lm_head.gate`"),
        ("discriminator", "discriminator.types.weight", "`discriminator.types`"),
        ("mention", "mention.out.weight", "`mention.safetensors`"),
    ],
)
def test_weights_that_we_do_not_know_are_named(tiny_checker, tmp_path, file, tensor, named):
    folder = shutil.copytree(tiny_checker, tmp_path / "model")
    add_tensors(folder / f"{file}.safetensors", tensor)
    with pytest.warns(KgplmWarning, match=named):
        weights.load(Pretrained.find(str(folder)))


@pytest.mark.filterwarnings("error::data_prep.common.errors.KgplmWarning")
def test_stock_extras_and_other_jobs_heads_cause_no_warning(
    tiny_checker, tiny_bert, tmp_path, capsys
):
    bert = shutil.copytree(tiny_bert, tmp_path / "bert")
    transformers.BertForPreTraining.from_pretrained(bert).save_pretrained(bert)
    extras = "bert.embeddings.position_ids", "cls.predictions.decoder.weight", "qa_outputs.bias"
    add_tensors(bert / "model.safetensors", *extras)
    capsys.readouterr()
    for folder, kind in (bert, KgPLM), (tiny_checker, QAModel):
        weights.load(Pretrained.find(str(folder)), kind=kind)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("name", ["config.json", "model.safetensors.index.json"])
def test_a_models_truncated_json_is_named(tiny_model, tmp_path, name):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    (folder / "model.safetensors").rename(folder / "model-1.safetensors")
    shards = {"a": "model-1.safetensors", "b": "model-2.safetensors"}
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    with pytest.raises(UserError, match=r"lacks model-2\.safetensors"):
        Pretrained.find(str(folder)).check_weights()
    (folder / name).write_bytes((folder / name).read_bytes()[:30])
    with pytest.raises(UserError, match=f"{name} is cut short"):
        Pretrained.find(str(folder)).check_weights()


def test_the_fingerprint_follows_the_content_and_not_the_place(tiny_checker, tmp_path):
    folder = shutil.copytree(tiny_checker, tmp_path / "model")
    seen = [Pretrained.find(str(tiny_checker)).fingerprint]
    (folder / "README.md").write_text("A model card")
    assert Pretrained.find(str(folder)).fingerprint == seen[0]

    draws = np.random.default_rng(0)
    for name in ["model.safetensors"] * 5 + ["discriminator.safetensors"]:
        content = bytearray((folder / name).read_bytes())
        content[draws.integers(len(content) // 2, len(content))] ^= 1
        (folder / name).write_bytes(content)
        seen.append(Pretrained.find(str(folder)).fingerprint)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"layer_norm_eps": 0.1}))
    seen.append(Pretrained.find(str(folder)).fingerprint)
    assert len(set(seen)) == len(seen)
