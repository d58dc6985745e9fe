"""Fine-tunes on SQuAD 2.0, where some questions have no answer."""

from ml_collections import ConfigDict

from kgplm_jax import presets


def get_config() -> ConfigDict:
    config = presets.defaults("qa")
    config.select = "last"
    config.train.epochs = 2.0
    config.train.learning_rate = 3e-5
    return config
