"""Ranks each fact's possible answers by likelihood: BEAR, or your own facts."""

from ml_collections import ConfigDict

from kgplm_jax import presets


def get_config() -> ConfigDict:
    return presets.defaults("rank")
