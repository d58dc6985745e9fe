"""A made-up tokenizer and corpus with RoBERTa's layout, for runs that can download nothing."""

import json
from pathlib import Path
from typing import Any

import numpy as np

VOCABULARY = 50265
# The keys in which roberta-base's config differs from the default of `transformers`.
ROBERTA_BASE = {"max_position_embeddings": 514, "type_vocab_size": 1, "layer_norm_eps": 1e-5}
SMOL_LM = {  # the same for SmolLM2-135M, which is a Llama
    "vocab_size": 49152,
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "tie_word_embeddings": True,
}
_ROLES = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
_FIRST_WORD = 5


def tokenizer(size: int = VOCABULARY) -> Any:
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast

    words = [*_ROLES.values(), ".", *(f"W{n}" for n in range(_FIRST_WORD, size - 1)), "<mask>"]
    backend = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    backend.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    more = {"cls_token": "<s>", "sep_token": "</s>", "mask_token": "<mask>"}
    return PreTrainedTokenizerFast(tokenizer_object=backend, **_ROLES, **more)


def corpus(folder: Path, length: int, articles: int = 2000, vocabulary: int = VOCABULARY) -> Path:
    """Builds articles of random words, of 640 tokens on average with the paper's 27 spans each."""
    from kgplm_jax.api.corpus import build_corpus

    rng = np.random.default_rng(0)

    def phrase(size: Any) -> str:
        return " ".join(f"W{n}" for n in rng.integers(_FIRST_WORD, vocabulary - 1, size))

    tokenizer(vocabulary).save_pretrained(folder / "tokenizer")
    names = [phrase(size) for size in rng.integers(1, 6, 10 * articles)]
    with (folder / "articles.jsonl").open("w") as file:
        for tokens in rng.lognormal(np.log(350), 1.1, articles):
            text, spans = "", []
            for entity in rng.integers(len(names), size=1 + int(tokens) // 24):
                text += phrase(rng.integers(1, 20)) + " "
                place = {"start": len(text), "end": len(text) + len(names[entity])}
                spans.append(place | {"entity": f"E{entity}", "types": [f"T{entity % 30}"]})
                text += f"{names[entity]} {phrase(rng.integers(1, 20))}. "
            print(json.dumps({"text": text, "spans": spans}), file=file)
    return build_corpus(
        folder / "articles.jsonl",
        folder / "corpus",
        tokenizer=folder / "tokenizer",
        length=length,
        validation_share=0,
    )


def lesson(file: Path, sentences: int, vocabulary: int) -> Path:
    """Writes documents of ten sentences. Each has 25 random words, of which four are names."""
    rng = np.random.default_rng(0)
    with file.open("w") as lines:
        for _ in range(sentences // 10):
            text, spans = "", []
            for number, word in enumerate(rng.integers(_FIRST_WORD, vocabulary - 1, 250), 1):
                if number % 25 in (1, 7, 13, 19):
                    spans.append({"start": len(text), "end": len(text) + len(f"W{word}")})
                text += f"W{word}{'.' * (number % 25 == 0)} "
            print(json.dumps({"text": text, "spans": spans}), file=lines)
    return file


def model(folder: Path, model_type: str = "roberta", /, **changes: int) -> Path:
    """Saves roberta-base or SmolLM2-135M with random weights, and with `changes` to its config."""
    import transformers
    from flax import nnx

    from kgplm_jax.huggingface import weights
    from kgplm_jax.huggingface.pretrained import Pretrained
    from kgplm_jax.models.heads import CausalLM, KgPLM
    from kgplm_jax.models.transformer import Compute

    keys: Any = {"roberta": ROBERTA_BASE, "llama": SMOL_LM}[model_type]
    config = transformers.AutoConfig.for_model(model_type, **keys | changes)
    config.save_pretrained(folder)
    tokenizer(config.vocab_size).save_pretrained(folder)
    source = Pretrained.find(str(folder), kind=None)
    kind = CausalLM if source.is_decoder else KgPLM
    weights.export(kind(source.sizes, Compute(), nnx.Rngs(0)), source, folder)
    return folder
