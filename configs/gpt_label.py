"""A fine-tuned GPT labels a file, without training."""

from ml_collections import ConfigDict

from kgplm_jax import presets


def get_config() -> ConfigDict:
    return presets.defaults("gpt_label")
