"""The examples of docs/architecture.md, added to a copy of the source as it describes."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import transformers

from tests.runs import HIDE_PYTORCH, read

ROOT = Path(__file__).parents[1]
SMALL = ROOT / "tests/format_1"
PROGRAM = (
    HIDE_PYTORCH
    + """
import sys
import kgplm_jax
kgplm_jax.run("count", "count", {"model.name": "data2vec", "data.path": "text.txt"})
short = {"train.steps": 1, "train.batch_size": 4, "data.path": sys.argv[1]}
kgplm_jax.run("generator_only", "run", short | {"model.name": "data2vec"})
"""
)


def add_examples(folder):
    page = (ROOT / "docs/architecture.md").read_text()
    for name, table, code in re.findall(
        r"(?s)```python\n# (\S+\.py)(?:, in (\w+))?\n(.*?)```", page
    ):
        file = folder / name
        if table:
            code = re.sub(rf"(?m)^{table}\b.*{{\n", rf"\g<0>{code}", file.read_text())
        if table == "_CLASSES":
            code = f"from kgplm_jax.counting.settings import CountSettings\n{code}"
        file.parent.mkdir(exist_ok=True)
        file.write_text(code)


@pytest.mark.slow
def test_a_family_and_a_job_are_added_as_the_manual_says(tmp_path):
    for name in ("kgplm_jax", "configs"):
        shutil.copytree(ROOT / name, tmp_path / name)
    add_examples(tmp_path)
    (tmp_path / "text.txt").write_text("Orla was born in Oslo.")
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMALL / "start")
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    config = transformers.Data2VecTextConfig(
        vocab_size=len(tokenizer), num_hidden_layers=1, **sizes
    )
    torch.manual_seed(0)
    transformers.Data2VecTextForMaskedLM(config).save_pretrained(tmp_path / "data2vec")
    tokenizer.save_pretrained(tmp_path / "data2vec")

    subprocess.run([sys.executable, "-c", PROGRAM, SMALL / "corpus"], cwd=tmp_path, check=True)
    tokens = len(tokenizer.tokenize("Orla was born in Oslo."))
    assert read(tmp_path / "count/results.json") == {"text": {"tokens": tokens}}
    _, faults = transformers.AutoModelForMaskedLM.from_pretrained(
        tmp_path / "run/export", output_loading_info=True
    )
    assert not any(faults.values())
