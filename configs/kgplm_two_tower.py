"""KgPLM_T: the generator sees K-MASK and the discriminator K-Replace."""

from ml_collections import ConfigDict

from kgplm_jax import presets


def get_config() -> ConfigDict:
    config = presets.defaults("pretrain")
    config.objective.scheme = "two_tower"
    return config
