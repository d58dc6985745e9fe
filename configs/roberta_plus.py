"""RoBERTa+ baseline: continues pre-training with the plain masked-LM loss."""

from ml_collections import ConfigDict

from kgplm_jax import presets


def get_config() -> ConfigDict:
    config = presets.defaults("pretrain")
    config.objective.mask_span_probability = 0.0
    config.objective.discriminator_weight = 0.0
    return config
