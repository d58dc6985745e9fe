"""KgPLM_P ablation: the discriminator detects only generator samples."""

from ml_collections import ConfigDict

from kgplm_jax import presets


def get_config() -> ConfigDict:
    config = presets.defaults("pretrain")
    config.objective.scheme = "pipeline"
    config.objective.replace_ratio = 0.0
    return config
