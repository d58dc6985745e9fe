"""Fine-tunes on all MRQA sets together; selects weights on the whole dev sets."""

from ml_collections import ConfigDict

from kgplm_jax import presets


def get_config() -> ConfigDict:
    config = presets.defaults("qa")
    config.select = "whole"
    config.reading.length = 512
    config.train.eval_every = 5000
    return config
