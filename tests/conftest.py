import functools
import gc
import http.server
import importlib.metadata
import json
import os
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

# JAX and TFDS otherwise look for a cloud's metadata server.
os.environ["NO_GCE_CHECK"] = "true"
os.environ["TPU_SKIP_MDS_QUERY"] = "1"
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "4")
# Compiling is most of the tests' time, and these halve it. XLA aborts on a flag that it has lost.
if importlib.metadata.version("jaxlib").startswith("0.10."):
    os.environ.setdefault(
        "XLA_FLAGS",
        "--xla_cpu_use_fusion_emitters=false --xla_backend_optimization_level=0 "
        "--xla_llvm_disable_expensive_passes=true",
    )
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
gc.set_threshold(50_000)  # tracing makes many objects, and little garbage

pytest.register_assert_rewrite("tests.runs")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real public data. A file that is missing from it fails the test."""
    folder = os.environ.get("KGPLM_TEST_DATA")
    if not folder:
        pytest.skip(
            "KGPLM_TEST_DATA does not name a folder of real data (see docs/architecture.md)"
        )
    return Path(folder)


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """A folder with a small random RoBERTa, saved by PyTorch, and a small tokenizer."""
    from tests.reference.models import save_tiny_roberta

    return save_tiny_roberta(tmp_path_factory.mktemp("tiny-roberta"))


@pytest.fixture(scope="session")
def tiny_modernbert(tmp_path_factory):
    from tests.reference.models import save_tiny_modernbert

    return save_tiny_modernbert(tmp_path_factory.mktemp("tiny-modernbert"))


@pytest.fixture(scope="session")
def tiny_distilbert(tmp_path_factory):
    from tests.reference.models import save_tiny_distilbert

    return save_tiny_distilbert(tmp_path_factory.mktemp("tiny-distilbert"))


@pytest.fixture(scope="session")
def tiny_gpt(tmp_path_factory):
    from tests.reference.models import save_tiny_gpt

    return save_tiny_gpt(tmp_path_factory.mktemp("tiny-gpt"))


@pytest.fixture(scope="session")
def tiny_reader(tmp_path_factory):
    """A BERT with an answer head."""
    from tests.reference.models import save_tiny_bert_reader

    return save_tiny_bert_reader(tmp_path_factory.mktemp("tiny-reader"))


@pytest.fixture(scope="session")
def sample_corpus(tiny_model, tmp_path_factory):
    """The demo's sample in packed rows of 48 tokens, with a validation split."""
    from data_prep.__main__ import main
    from kgplm_jax.api.samples import SAMPLE

    folder = tmp_path_factory.mktemp("sample") / "corpus"
    options = ["--length", "48", "--validation-share", "0.15", "--workers", "1"]
    main(["wikipedia", str(SAMPLE), "--out", str(folder), f"--tokenizer={tiny_model}", *options])
    return folder


@pytest.fixture(scope="session")
def flags(tiny_model, sample_corpus):
    """Twelve steps of eight rows cross two epoch borders."""

    def make(workdir, preset="kgplm_pipeline", **changes):
        settings = {
            "model.name": tiny_model,
            "data.path": sample_corpus,
            "train.steps": 12,
            "train.batch_size": 8,
            "train.learning_rate": 3e-3,
            "train.log_every": 1,
            "train.checkpoint_every": 5,
            "train.eval_every": 6,
        } | {key.replace("__", "."): value for key, value in changes.items()}
        overrides = [f"--config.{key}={value}" for key, value in settings.items()]
        return [f"--config={preset}", f"--workdir={workdir}", *overrides]

    return make


@pytest.fixture(scope="session")
def finished(flags, tmp_path_factory):
    from kgplm_jax.main import main

    workdir = tmp_path_factory.mktemp("run")
    main(flags(workdir))
    return workdir


@pytest.fixture(scope="session", autouse=True)
def shared_caches(tmp_path_factory):
    """Tests that train the same shapes compile them once. The user's cache is left alone."""
    import jax

    os.environ["KGPLM_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    if not jax.config.jax_compilation_cache_dir:
        own = tmp_path_factory.getbasetemp()
        shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
        jax.config.update("jax_compilation_cache_dir", str(shared / "compiled"))


@pytest.fixture(scope="session", autouse=True)
def quick_teach():
    """In this process, `teach` writes questions and fits the last layer only if a test says so."""
    from kgplm_jax import presets

    def load(preset, overrides=None, **more):
        off = {"writer.name": "", "passages.fit_last_layer": False}
        return real(preset, (off if preset == "teach" else {}) | dict(overrides or {}), **more)

    real, presets.load = presets.load, load


class _Handler(http.server.SimpleHTTPRequestHandler):
    def copyfile(self, source, output):
        output.write(source.read(10 if self.path.startswith("/cut/") else -1))


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A folder, and its address on a loopback server. Files under cut/ break off early."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder = tmp_path / "mirror"
    folder.mkdir()
    (folder / "common_vocab_cased.txt").write_text("Oslo\n")
    handler = functools.partial(_Handler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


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
    from kgplm_jax.huggingface.pretrained import Pretrained

    return Pretrained.find(str(tiny_model))


@pytest.fixture(scope="session")
def tiny_weights(tiny_source):
    from kgplm_jax.huggingface import weights
    from kgplm_jax.models.transformer import Compute

    return weights.load(tiny_source, Compute())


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


@pytest.fixture(scope="session")
def tiny_decoder(tmp_path_factory):
    """Gives the folder of each model in `tests.reference.decoders.VARIANTS`."""
    from tests.reference.decoders import save_tiny_decoder

    return functools.cache(lambda name: save_tiny_decoder(tmp_path_factory.mktemp(name), name))


@pytest.fixture(scope="session")
def tiny_llama(tiny_decoder):
    """A chat model."""
    return tiny_decoder("llama")
