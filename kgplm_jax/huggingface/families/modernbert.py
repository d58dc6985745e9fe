"""ModernBERT (Warner et al. 2024): rotary positions, local attention, pre-norm and GeGLU."""

from typing import Any

from kgplm_jax.huggingface.family import ENCODER, Family
from kgplm_jax.models.architecture import Architecture
from kgplm_jax.models.classifier_head import ClassifierHead

_GLOBAL, _LOCAL = "full_attention", "sliding_attention"


def _architecture(config: Any) -> Architecture:
    return Architecture(
        vocabulary=config.vocab_size,
        width=config.hidden_size,
        depth=config.num_hidden_layers,
        heads=config.num_attention_heads,
        inner_width=config.intermediate_size,
        positions=config.max_position_embeddings,
        first_position=0,
        token_types=0,
        norm_epsilon=config.norm_eps,
        dropout=config.mlp_dropout,
        attention_dropout=config.attention_dropout,
        attention_out_dropout="attention_dropout",
        qa_dropout=config.classifier_dropout,
        pre_norm=True,
        gated_mlp=True,
        biases=False,
        head_transform=True,
        rotary_base=config.rope_parameters[_GLOBAL]["rope_theta"],
        local_rotary_base=config.rope_parameters[_LOCAL]["rope_theta"],
        local_blocks=tuple(n for n, kind in enumerate(config.layer_types) if kind == _LOCAL),
        window=config.local_attention // 2,
    )


def _requirements(config: Any) -> dict[str, Any]:
    unscaled = {
        kind: rope | {"rope_type": "default"} for kind, rope in config.rope_parameters.items()
    }
    return {
        "hidden_activation": "gelu",
        "classifier_activation": "gelu",
        "tie_word_embeddings": True,
        "decoder_bias": True,
        "embedding_dropout": config.mlp_dropout,
        "rope_parameters": unscaled,
    } | dict.fromkeys(("attention_bias", "mlp_bias", "norm_bias", "classifier_bias"), False)


def _keys_of_version_4(config: Any) -> dict[str, Any]:
    is_global = [kind == _GLOBAL for kind in config.layer_types]
    return {
        "global_rope_theta": config.rope_parameters[_GLOBAL]["rope_theta"],
        "local_rope_theta": config.rope_parameters[_LOCAL]["rope_theta"],
        "global_attn_every_n_layers": [*is_global, True].index(True, 1),
    }


FAMILY = Family(
    model_types=("modernbert",),
    kind=ENCODER,
    prefix="model",
    architecture=_architecture,
    names={
        "encoder.words": "model.embeddings.tok_embeddings.weight",
        "encoder.norm": "model.embeddings.norm",
        "encoder.blocks.{}.attention_norm": "model.layers.{}.attn_norm",
        "encoder.blocks.{}.qkv": "model.layers.{}.attn.Wqkv",
        "encoder.blocks.{}.attention_out": "model.layers.{}.attn.Wo",
        "encoder.blocks.{}.mlp_norm": "model.layers.{}.mlp_norm",
        "encoder.blocks.{}.mlp_in": "model.layers.{}.mlp.Wi",
        "encoder.blocks.{}.mlp_out": "model.layers.{}.mlp.Wo",
        "encoder.final_norm": "model.final_norm",
        "lm_head.dense": "head.dense",
        "lm_head.norm": "head.norm",
        "lm_head.bias": "decoder.bias",
        "qa_outputs": "classifier",
    },
    requirements=_requirements,
    classifier_head=lambda config: ClassifierHead(
        "gelu", config.classifier_dropout, pooling=config.classifier_pooling
    ),
    ambiguous_heads={"qa_outputs": "qa"},
    keys_of_version_4=_keys_of_version_4,
)
