"""Measures accuracy and consistency across paraphrases, as ParaRel does."""

from ml_collections import ConfigDict

from kgplm_jax import presets


def get_config() -> ConfigDict:
    return presets.defaults("pararel")
