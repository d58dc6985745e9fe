"""What every contestant trains on: one corpus, one shape, one precision."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kgplm_jax.huggingface.family import by_model_type
from kgplm_jax.models.architecture import Architecture
from kgplm_jax.pretraining.settings import ObjectiveConfig

SPECIAL_IDS = (0, 1, 2, 3, 50264)  # RoBERTa's, with the mask last
STEPS = 100_000  # sets the schedule only
# Each model's type, and the keys in which its config differs from the default of `transformers`.
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "roberta-base": (
        "roberta",
        {"max_position_embeddings": 514, "type_vocab_size": 1, "layer_norm_eps": 1e-5},
    ),
    "ModernBERT-base": ("modernbert", {}),
}


@dataclass(frozen=True)
class Workload:
    corpus: Path
    device: str  # cpu, gpu or tpu
    batch_size: int
    sizes: Architecture
    objective: ObjectiveConfig
    dtype: str
    model: str  # a key of MODELS


def stock_config(model: str, depth: int | None) -> Any:
    """The model's config in `transformers`, with its own depth unless one is given."""
    from transformers import AutoConfig

    model_type, keys = MODELS[model]
    return AutoConfig.for_model(model_type, **keys, **{"num_hidden_layers": depth} if depth else {})


def architecture(model: str, depth: int | None) -> Architecture:
    config = stock_config(model, depth)
    return by_model_type()[config.model_type].architecture(config)


def build_corpus(folder: Path, length: int, articles: int = 2000) -> Path:
    """Random words, in articles of 640 tokens on average with the paper's 27 spans each."""
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast

    from data_prep.__main__ import main as data_prep

    roles = dict(bos_token="<s>", pad_token="<pad>", eos_token="</s>", unk_token="<unk>")  # noqa: C408
    words = [*roles.values(), ".", *(f"W{n}" for n in range(5, SPECIAL_IDS[-1])), "<mask>"]
    backend = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    backend.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, mask_token="<mask>", **roles)
    tokenizer.save_pretrained(folder / "tokenizer")

    rng = np.random.default_rng(0)

    def phrase(size: int) -> str:
        return " ".join(words[n] for n in rng.integers(5, SPECIAL_IDS[-1], size))

    names = [phrase(size) for size in rng.integers(1, 6, 20_000)]
    with (folder / "articles.jsonl").open("w") as file:
        for tokens in rng.lognormal(np.log(350), 1.1, articles):
            text, spans = "", []
            for entity in rng.integers(len(names), size=1 + int(tokens) // 24):
                text += phrase(rng.integers(1, 20)) + " "
                end = len(text) + len(names[entity])
                types = [f"T{entity % 30}"]
                spans.append(
                    {"start": len(text), "end": end, "entity": f"E{entity}", "types": types}
                )
                text += f"{names[entity]} {phrase(rng.integers(1, 20))}. "
            print(json.dumps({"text": text, "spans": spans}), file=file)
    options = ["--tokenizer", str(folder / "tokenizer"), "--length", str(length), "--workers", "1"]
    data_prep(["text", str(folder / "articles.jsonl"), "--out", str(folder / "corpus"), *options])
    return folder / "corpus"
