"""Llama (Touvron et al. 2023), which SmolLM2 is too, and Qwen2 and Qwen3.

Qwen2 adds a bias to the queries, keys and values. Qwen3 normalizes each head's queries and keys.
"""

import math
from typing import Any

from kgplm_jax.huggingface.family import DECODER, Family
from kgplm_jax.models.architecture import Architecture, RotaryScaling

# The other types of rotary scaling change with the length of the text.
_ROPE_TYPES = "default", "linear", "llama3", "yarn"
_USUAL_ROPE = {"partial_rotary_factor": 1, "truncate": True, "mscale": None, "mscale_all_dim": None}


def _architecture(config: Any) -> Architecture:
    rope, is_qwen3 = _rope(config), config.model_type == "qwen3"
    head_size, usual = (
        getattr(config, "head_dim", None),
        config.hidden_size // config.num_attention_heads,
    )
    return Architecture(
        vocabulary=config.vocab_size,
        width=config.hidden_size,
        depth=config.num_hidden_layers,
        heads=config.num_attention_heads,
        group=config.num_attention_heads // config.num_key_value_heads,
        own_head_size=None if head_size == usual else head_size,
        inner_width=config.intermediate_size,
        positions=config.max_position_embeddings,
        first_position=0,
        token_types=0,
        norm_epsilon=config.rms_norm_eps,
        dropout=0.0,
        attention_dropout=config.attention_dropout,
        causal=True,
        embedding_norm=False,
        pre_norm=True,
        rms_norm=True,
        gated_mlp=True,
        activation="silu",
        biases=False,
        qkv_bias=config.model_type == "qwen2",
        head_norm=is_qwen3,
        rotary_base=rope["rope_theta"],
        rotary_scaling=_scaling(rope, config.max_position_embeddings),
        tied=config.tie_word_embeddings,
    )


def _rope(config: Any) -> dict[str, Any]:
    return getattr(config, "rope_parameters", None) or {"rope_theta": config.rope_theta}


def _scaling(rope: dict[str, Any], positions: int) -> RotaryScaling | None:
    first_length = rope.get("original_max_position_embeddings", positions)
    match rope.get("rope_type"):
        case "linear":
            return RotaryScaling("linear", rope["factor"])
        case "llama3":
            turns = rope["low_freq_factor"], rope["high_freq_factor"]
            return RotaryScaling("llama3", rope["factor"], first_length, *turns)
        case "yarn":
            factor = rope["factor"] or positions / first_length
            turns = rope.get("beta_slow") or 1, rope.get("beta_fast") or 32
            amplitude = rope.get("attention_factor") or 1 + 0.1 * math.log(max(factor, 1))
            return RotaryScaling("yarn", factor, first_length, *turns, amplitude)
    return None


def _requirements(config: Any) -> dict[str, Any]:
    rope = _rope(config)
    usual: dict[str, Any] = {key: value for key, value in _USUAL_ROPE.items() if key in rope}
    if rope.get("rope_type", "default") not in _ROPE_TYPES:
        usual["rope_type"] = "default"
    return {
        "hidden_act": "silu",
        "rope_parameters": rope | usual,
        "partial_rotary_factor": 1,
        "quantization_config": None,
        "layer_types": ["full_attention"] * config.num_hidden_layers,
    } | dict.fromkeys(("attention_bias", "mlp_bias", "use_sliding_window"), False)


def _keys_of_version_4(config: Any) -> dict[str, Any]:
    rope = _rope(config)
    is_scaled = rope.get("rope_type", "default") != "default"
    return {"rope_theta": rope["rope_theta"], "rope_scaling": rope if is_scaled else None}


def _layers(*names: str) -> str:
    return " ".join(f"model.layers.{{0}}.{name}" for name in names)


FAMILY = Family(
    model_types=("llama", "qwen2", "qwen3"),
    kind=DECODER,
    prefix="model",
    architecture=_architecture,
    names={
        "decoder.words": "model.embed_tokens.weight",
        "decoder.blocks.{}.attention_norm": _layers("input_layernorm"),
        "decoder.blocks.{}.qkv": _layers(*(f"self_attn.{each}_proj" for each in "qkv")),
        "decoder.blocks.{}.query_norm": _layers("self_attn.q_norm"),
        "decoder.blocks.{}.key_norm": _layers("self_attn.k_norm"),
        "decoder.blocks.{}.attention_out": _layers("self_attn.o_proj"),
        "decoder.blocks.{}.mlp_norm": _layers("post_attention_layernorm"),
        "decoder.blocks.{}.mlp_in": _layers("mlp.gate_proj", "mlp.up_proj"),
        "decoder.blocks.{}.mlp_out": _layers("mlp.down_proj"),
        "decoder.final_norm": "model.norm",
        "decoder.output": "lm_head.weight",
    },
    requirements=_requirements,
    keys_of_version_4=_keys_of_version_4,
)
