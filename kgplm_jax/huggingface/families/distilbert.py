"""DistilBERT (Sanh et al. 2019): BERT without token types, under other names."""

from typing import Any

from kgplm_jax.huggingface.family import ENCODER, Family
from kgplm_jax.models.architecture import Architecture
from kgplm_jax.models.classifier_head import ClassifierHead

_EMBEDDINGS, _BLOCK = "distilbert.embeddings", "distilbert.transformer.layer.{0}"


def _architecture(config: Any) -> Architecture:
    return Architecture(
        vocabulary=config.vocab_size,
        width=config.dim,
        depth=config.n_layers,
        heads=config.n_heads,
        inner_width=config.hidden_dim,
        positions=config.max_position_embeddings,
        first_position=0,
        token_types=0,
        norm_epsilon=1e-12,
        dropout=config.dropout,
        attention_dropout=config.attention_dropout,
        attention_out_dropout=None,
        qa_dropout=config.qa_dropout,
    )


FAMILY = Family(
    model_types=("distilbert",),
    kind=ENCODER,
    prefix="distilbert",
    architecture=_architecture,
    names={
        "encoder.words": f"{_EMBEDDINGS}.word_embeddings.weight",
        "encoder.positions": f"{_EMBEDDINGS}.position_embeddings.weight",
        "encoder.norm": f"{_EMBEDDINGS}.LayerNorm",
        "encoder.blocks.{}.qkv": " ".join(f"{_BLOCK}.attention.{part}_lin" for part in "qkv"),
        "encoder.blocks.{}.attention_out": f"{_BLOCK}.attention.out_lin",
        "encoder.blocks.{}.attention_norm": f"{_BLOCK}.sa_layer_norm",
        "encoder.blocks.{}.mlp_in": f"{_BLOCK}.ffn.lin1",
        "encoder.blocks.{}.mlp_out": f"{_BLOCK}.ffn.lin2",
        "encoder.blocks.{}.mlp_norm": f"{_BLOCK}.output_layer_norm",
        "lm_head.dense": "vocab_transform",
        "lm_head.norm": "vocab_layer_norm",
        "lm_head.bias": "vocab_projector.bias",
        "pooler": "pre_classifier",
    },
    classifier_head=lambda config: ClassifierHead("relu", config.seq_classif_dropout),
    requirements=lambda config: {"activation": "gelu", "tie_word_embeddings": True},
)
