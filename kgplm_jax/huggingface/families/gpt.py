"""The first GPT (Radford et al. 2018)."""

from typing import Any

from kgplm_jax.huggingface.family import DECODER, Family
from kgplm_jax.models.architecture import Architecture


def _architecture(config: Any) -> Architecture:
    return Architecture(
        vocabulary=config.vocab_size,
        width=config.n_embd,
        depth=config.n_layer,
        heads=config.n_head,
        inner_width=4 * config.n_embd,
        positions=config.n_positions,
        first_position=0,
        token_types=0,
        norm_epsilon=config.layer_norm_epsilon,
        dropout=config.resid_pdrop,
        attention_dropout=config.attn_pdrop,
        causal=True,
        embedding_norm=False,
        activation="tanh_gelu",
    )


FAMILY = Family(
    model_types=("openai-gpt",),
    kind=DECODER,
    prefix="transformer",
    architecture=_architecture,
    names={
        "decoder.words": "transformer.tokens_embed.weight",
        "decoder.positions": "transformer.positions_embed.weight",
        "decoder.blocks.{}.qkv": "transformer.h.{}.attn.c_attn",
        "decoder.blocks.{}.attention_out": "transformer.h.{}.attn.c_proj",
        "decoder.blocks.{}.attention_norm": "transformer.h.{}.ln_1",
        "decoder.blocks.{}.mlp_in": "transformer.h.{}.mlp.c_fc",
        "decoder.blocks.{}.mlp_out": "transformer.h.{}.mlp.c_proj",
        "decoder.blocks.{}.mlp_norm": "transformer.h.{}.ln_2",
    },
    requirements=lambda config: {
        "afn": "gelu",
        "tie_word_embeddings": True,
        "embd_pdrop": config.resid_pdrop,
    },
    uses_conv1d=True,
    class_suffixes={"causal_lm": "LMHeadModel"},
)
