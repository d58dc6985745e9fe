"""KgPLM ablation: trains only the generator, on K-MASK."""

from ml_collections import ConfigDict

from kgplm_jax import presets


def get_config() -> ConfigDict:
    config = presets.defaults("pretrain")
    config.objective.discriminator_weight = 0.0
    return config
