"""Marks words that a KgPLM model finds false, and proposes repairs."""

from ml_collections import ConfigDict

from kgplm_jax import presets


def get_config() -> ConfigDict:
    return presets.defaults("fact_check")
