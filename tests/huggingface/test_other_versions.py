"""Models that were saved the old way load, and exports load in the older `transformers`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers

import kgplm_jax
from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.pretrained import Pretrained

pytestmark = pytest.mark.slow

VERSION_4 = Path(sys.prefix, "transformers4")  # `make` puts it there
TEXT = "Ann was born in Oslo in 1931, and then she ran over a hill. " * 3
_PROGRAM = """
import json, sys, transformers as t
def logits(name):
    inputs = t.AutoTokenizer.from_pretrained(name)(sys.argv[1], return_tensors="pt")
    kind = t.AutoModelForCausalLM if "decoder-" in name else t.AutoModelForMaskedLM
    return kind.from_pretrained(name)(inputs.input_ids).logits[0, :, :50].tolist()
print(json.dumps([t.__version__, *map(logits, sys.argv[2:])]))
"""


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_a_pickled_model_loads_and_its_code_never_runs(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "old")
    tensors = safetensors.torch.load_file(tiny_model / "model.safetensors")
    (folder / "model.safetensors").unlink()
    torch.save(tensors, folder / "pytorch_model.bin", _use_new_zipfile_serialization=False)
    assert kgplm_jax.load(folder).fill("In <mask>.") == kgplm_jax.load(tiny_model).fill(
        "In <mask>."
    )
    torch.save(tensors | {"x": Trap(tmp_path / "ran")}, folder / "pytorch_model.bin")
    with pytest.raises(kgplm_jax.UserError, match="more than weights"):
        kgplm_jax.load(folder)
    assert not (tmp_path / "ran").exists()


def test_exports_give_the_same_logits_in_versions_4_and_5(
    tiny_model, tiny_modernbert, tiny_distilbert, tiny_decoder, tmp_path
):
    config = shutil.copytree(tiny_modernbert, tmp_path / "ettin") / "config.json"
    settings = json.loads(config.read_text())
    settings["rope_parameters"]["sliding_attention"]["rope_theta"] = 160_000.0
    config.write_text(json.dumps(settings))
    decoders = "gpt2", "llama3", "qwen2", "qwen3"
    starts = tiny_model, config.parent, tiny_distilbert, *map(tiny_decoder, decoders)
    exports = [tmp_path / f"{'decoder' if n > 2 else 'export'}-{n}" for n in range(len(starts))]
    for start, export in zip(starts, exports, strict=True):
        source = Pretrained.find(str(start), kind=None)
        weights.export(weights.load(source), source, export)
    command = [sys.executable, "-c", _PROGRAM, TEXT[:60], *exports]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(VERSION_4)})
    version, *found = json.loads(printed)
    assert version.startswith("4.57")
    for start, export, old in zip(starts, exports, found, strict=True):
        for folder in start, export:
            inputs = transformers.AutoTokenizer.from_pretrained(folder)(
                TEXT[:60], return_tensors="pt"
            )
            kind = "CausalLM" if "decoder" in export.name else "MaskedLM"
            model = getattr(transformers, f"AutoModelFor{kind}").from_pretrained(folder)
            new = model(inputs.input_ids).logits
            np.testing.assert_allclose(old, new[0, :, :50].detach(), atol=1e-4)
