"""BERT."""

from typing import Any

from kgplm_jax.huggingface.family import ENCODER, Family
from kgplm_jax.models.architecture import Architecture
from kgplm_jax.models.classifier_head import ClassifierHead


def architecture(config: Any) -> Architecture:
    return Architecture(
        vocabulary=config.vocab_size,
        width=config.hidden_size,
        depth=config.num_hidden_layers,
        heads=config.num_attention_heads,
        inner_width=config.intermediate_size,
        positions=config.max_position_embeddings,
        first_position=0,
        token_types=config.type_vocab_size,
        norm_epsilon=config.layer_norm_eps,
        dropout=config.hidden_dropout_prob,
        attention_dropout=config.attention_probs_dropout_prob,
    )


def classifier_head(config: Any) -> ClassifierHead:
    rate = getattr(config, "classifier_dropout", None)
    return ClassifierHead("tanh", config.hidden_dropout_prob if rate is None else rate)


def encoder_names(prefix: str) -> dict[str, str]:
    embeddings, block = f"{prefix}.embeddings", f"{prefix}.encoder.layer.{{0}}"
    attention = (f"{block}.attention.self.{name}" for name in ("query", "key", "value"))
    return {
        "encoder.words": f"{embeddings}.word_embeddings.weight",
        "encoder.positions": f"{embeddings}.position_embeddings.weight",
        "encoder.token_types": f"{embeddings}.token_type_embeddings.weight",
        "encoder.norm": f"{embeddings}.LayerNorm",
        "encoder.blocks.{}.qkv": " ".join(attention),
        "encoder.blocks.{}.attention_out": f"{block}.attention.output.dense",
        "encoder.blocks.{}.attention_norm": f"{block}.attention.output.LayerNorm",
        "encoder.blocks.{}.mlp_in": f"{block}.intermediate.dense",
        "encoder.blocks.{}.mlp_out": f"{block}.output.dense",
        "encoder.blocks.{}.mlp_norm": f"{block}.output.LayerNorm",
    }


FAMILY = Family(
    model_types=("bert",),
    kind=ENCODER,
    prefix="bert",
    architecture=architecture,
    names=encoder_names("bert")
    | {
        "lm_head.dense": "cls.predictions.transform.dense",
        "lm_head.norm": "cls.predictions.transform.LayerNorm",
        "lm_head.bias": "cls.predictions.bias",
        "pooler": "bert.pooler.dense",
    },
    classifier_head=classifier_head,
    requirements=lambda config: {
        "hidden_act": "gelu",
        "position_embedding_type": "absolute",
        "tie_word_embeddings": True,
        "is_decoder": False,
    },
)
