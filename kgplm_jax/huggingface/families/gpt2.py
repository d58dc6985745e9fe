"""GPT-2 (Radford et al. 2019): GPT with pre-norm."""

import dataclasses
from typing import Any

from kgplm_jax.huggingface.families import gpt
from kgplm_jax.models.architecture import Architecture


def _architecture(config: Any) -> Architecture:
    first = gpt.FAMILY.architecture(config)
    inner_width = getattr(config, "n_inner", None) or first.inner_width
    return dataclasses.replace(first, pre_norm=True, inner_width=inner_width)


FAMILY = gpt.FAMILY._replace(
    model_types=("gpt2",),
    architecture=_architecture,
    names={
        **gpt.FAMILY.names,
        "decoder.words": "transformer.wte.weight",
        "decoder.positions": "transformer.wpe.weight",
        "decoder.final_norm": "transformer.ln_f",
    },
    requirements=lambda config: {
        "activation_function": "gelu_new",
        "tie_word_embeddings": True,
        "embd_pdrop": config.resid_pdrop,
        "scale_attn_weights": True,
        "scale_attn_by_inverse_layer_idx": False,
        "add_cross_attention": False,
    },
)
