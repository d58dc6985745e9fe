"""Answers MRQA or SQuAD questions with a fine-tuned model."""

from ml_collections import ConfigDict

from kgplm_jax import presets


def get_config() -> ConfigDict:
    return presets.defaults("answer")
