"""A fine-tuned model answers MRQA or SQuAD files, without training."""

from ml_collections import ConfigDict

from kgplm_jax import presets


def get_config() -> ConfigDict:
    return presets.defaults("answer")
