"""KgPLM_T: trains the generator on K-MASK, the discriminator on K-Replace."""

from ml_collections import ConfigDict

from kgplm_jax import presets


def get_config() -> ConfigDict:
    config = presets.defaults("pretrain")
    config.objective.scheme = "two_tower"
    return config
