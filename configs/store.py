"""Stores a corpus's facts: masks whole spans in shortened text. Not in the paper."""

from ml_collections import ConfigDict

from kgplm_jax import presets


def get_config() -> ConfigDict:
    config = presets.defaults("pretrain")
    config.model.name = "distilroberta-base"
    config.model.dtype = "fastest"
    config.model.dropout = config.model.attention_dropout = 0.0
    config.data.ignored_span_types = ("term",)
    config.objective.scheme = "shortened"
    config.objective.mask_ratio = 0.3
    config.objective.mask_span_probability = 0.3
    config.objective.discriminator_weight = 0.0
    config.train.epochs = 15.0
    config.train.batch_size = 16
    config.train.learning_rate = 3e-4
    return config
