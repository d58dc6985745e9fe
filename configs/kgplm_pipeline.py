"""KgPLM_P: the discriminator detects generator samples and K-Replace."""

from ml_collections import ConfigDict

from kgplm_jax import presets


def get_config() -> ConfigDict:
    config = presets.defaults("pretrain")
    config.objective.scheme = "pipeline"
    return config
