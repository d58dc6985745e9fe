import json
import shutil

import numpy as np
import pytest
import safetensors.numpy


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KGPLM_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def save_facts(tmp_path):
    """Writes `{"Set/relation": [(subject, object), ...]}` in LAMA's layout."""

    def save(files, template="[X] was born in [Y] .", folder=tmp_path / "facts"):
        for name, pairs in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            lines = [json.dumps({"sub_label": sub, "obj_label": obj}) + "\n" for sub, obj in pairs]
            (folder / f"{name}.jsonl").write_text("".join(lines))
        relations = dict.fromkeys(name.split("/")[1] for name in files)
        lines = [json.dumps({"relation": each, "template": template}) + "\n" for each in relations]
        (folder / "relations.jsonl").write_text("".join(lines))
        return folder

    return save


@pytest.fixture(scope="session")
def tiny_source(tiny_model):
    from kgplm_jax.pretrained import Pretrained

    return Pretrained.find(str(tiny_model))


@pytest.fixture(scope="session")
def tiny_weights(tiny_source):
    from kgplm_jax import huggingface
    from kgplm_jax.models.transformer import Compute

    return huggingface.load(tiny_source, Compute())


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    """A small random BERT, whose vocabulary is so small that it often guesses an answer."""
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("tiny-bert")
    text = "[PAD] [UNK] [CLS] [SEP] [MASK] Oslo Lima Rome Bern Ann Bo Cy Di ##n ##a . : was born in"
    words = [*text.split(), *["is", "a", "common", "name", "the", "following", "city"]]
    vocabulary = {word: number for number, word in enumerate(words)}
    transformers.BertTokenizer(vocab=vocabulary, do_lower_case=False).save_pretrained(folder)
    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=len(words),
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=24,
        initializer_range=0.5,
    )
    transformers.BertForMaskedLM(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_checker(tiny_model, tmp_path_factory):
    """The tiny model with a random discriminator head."""
    folder = shutil.copytree(tiny_model, tmp_path_factory.mktemp("checker") / "export")
    shapes = {"dense.weight": (32, 32), "dense.bias": 32, "out.weight": (1, 32), "out.bias": 1}
    draws = np.random.default_rng(0)
    head = {
        f"discriminator.{name}": draws.normal(0, 0.3, shape).astype(np.float32)
        for name, shape in shapes.items()
    }
    safetensors.numpy.save_file(head, folder / "discriminator.safetensors")
    return folder
