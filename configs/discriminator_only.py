"""KgPLM ablation: trains only the discriminator, on K-Replace."""

from ml_collections import ConfigDict

from kgplm_jax import presets


def get_config() -> ConfigDict:
    config = presets.defaults("pretrain")
    config.objective.mask_ratio = 0.0
    return config
