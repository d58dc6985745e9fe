"""Adapts a model to your documents' domain, to fine-tune it afterwards. Not in the paper."""

from ml_collections import ConfigDict

from kgplm_jax import presets


def get_config() -> ConfigDict:
    config = presets.defaults("adapt")
    config.model.name = "distilroberta-base"
    config.model.dtype = "fastest"
    config.objective.mask_ratio = 0.4
    config.objective.mask_span_probability = 0.0
    config.objective.discriminator_weight = 0.0
    config.train.keep_checkpoints = 1
    return config
