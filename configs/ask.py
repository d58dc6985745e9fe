"""Asks a taught model questions, for whole answers, and scores those that have an answer."""

from ml_collections import ConfigDict

from kgplm_jax import presets


def get_config() -> ConfigDict:
    config = presets.defaults("ask")
    config.model.name = ""
    return config
