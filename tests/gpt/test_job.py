import numpy as np
import pytest
import torch
import transformers
from torch.nn.utils.rnn import pad_sequence

import kgplm_jax
from data_prep.__main__ import main as data_prep
from data_prep.corpus import Corpus
from tests.runs import read

pytestmark = pytest.mark.slow


def test_pre_training_beats_a_unigram_model_on_held_out_articles(real_data, tmp_path):
    dump, folder = real_data / "wikipedia/enwiki-2020-machine-learning.xml.bz2", tmp_path / "corpus"
    # A small vocabulary, since the output layer is nearly all of a tiny model's work.
    words = transformers.AutoTokenizer.from_pretrained("roberta-base").train_new_from_iterator(
        [(real_data / "teach/sentences.jsonl").read_text()], 600, show_progress=False
    )
    words.save_pretrained(tmp_path / "words")
    options = ["--length=32", "--validation-share=0.05", "--workers=1"]
    data_prep(
        ["wikipedia", str(dump), f"--out={folder}", f"--tokenizer={tmp_path}/words", *options]
    )
    settings = {"data.path": folder, "model.width": 32, "model.depth": 1, "train.steps": 150}
    settings |= {"train.batch_size": 16, "train.learning_rate": 1e-2, "train.eval_batches": 1000}
    ours = kgplm_jax.run("gpt_pretrain", tmp_path / "run", settings)["validation"]["perplexity"]

    rows = list(Corpus(folder).rows("validation"))
    texts = [row.tokens[row.segments == n + 1] for row in rows for n in range(row.segments.max())]
    unseen = np.concatenate([text[1:] for text in texts])
    # Fitted to the held-out text itself, so no unigram model does better.
    assert ours < np.exp(-np.log(np.bincount(unseen)[unseen] / len(unseen)).mean())

    export = tmp_path / "run/export"
    stock, report = transformers.AutoModelForCausalLM.from_pretrained(
        export, output_loading_info=True
    )
    assert not any(report.values())
    assert transformers.AutoTokenizer.from_pretrained(export).encode("A b") == words.encode("A b")
    labels = pad_sequence([torch.tensor(text).long() for text in texts], True, -100)
    with torch.no_grad():
        assert stock(labels.clip(0), labels=labels).loss.exp().item() == pytest.approx(
            ours, rel=1e-3
        )

    own = {"model.name": export, "data.task": "cola", "data.path": real_data / "glue/CoLA"}
    assert kgplm_jax.run("gpt_zero_shot", tmp_path / "cola", own)["dev"]["examples"] == 1043
    assert (
        sum(line["prediction"] == "1" for line in read(tmp_path / "cola/predictions.jsonl")) == 521
    )


def test_zero_shot_sentiment_of_the_released_model(real_data, tmp_path):
    """The manual's 78.8 is for all 872 sentences, which take over a minute."""
    header, *rows = (real_data / "glue/SST-2/dev.tsv").read_text().splitlines(keepends=True)
    (tmp_path / "dev.tsv").write_text("".join([header, *rows[::8]]))
    settings = {"data.task": "sst2", "data.path": tmp_path / "dev.tsv"}
    assert kgplm_jax.run("gpt_zero_shot", tmp_path / "run", settings)["dev"] == {
        "accuracy": pytest.approx(79.8, abs=1),
        "majority": pytest.approx(100 * 63 / 109),
        "examples": 109,
    }
