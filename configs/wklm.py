"""WKLM baseline: predicts for each entity mention whether it was replaced."""

from ml_collections import ConfigDict

from kgplm_jax import presets


def get_config() -> ConfigDict:
    config = presets.defaults("pretrain")
    config.objective.scheme = "wklm"
    config.objective.mask_ratio = 0.05
    config.objective.discriminator_weight = 1.0
    config.train.epochs = 20.0
    return config
