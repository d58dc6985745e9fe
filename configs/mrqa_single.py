"""Fine-tunes on one MRQA set; selects on half of its dev set, reports on the rest."""

from ml_collections import ConfigDict

from kgplm_jax import presets


def get_config() -> ConfigDict:
    config = presets.defaults("qa")
    config.select = "half"
    config.train.epochs = 4.0
    return config
