"""Predicts the labels of a file with a fine-tuned GPT."""

from ml_collections import ConfigDict

from kgplm_jax import presets


def get_config() -> ConfigDict:
    return presets.defaults("gpt_label")
