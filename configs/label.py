"""Predicts the labels of a file with a classifier, such as the export of a classify run."""

from ml_collections import ConfigDict

from kgplm_jax import presets


def get_config() -> ConfigDict:
    return presets.defaults("label")
