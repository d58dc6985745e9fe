"""Marks the words that a trained discriminator takes for replaced, and proposes repairs."""

from ml_collections import ConfigDict

from kgplm_jax import presets


def get_config() -> ConfigDict:
    return presets.defaults("fact_check")
