"""Probes a masked LM with LAMA (the paper's Table 3) or your own facts."""

from ml_collections import ConfigDict

from kgplm_jax import presets


def get_config() -> ConfigDict:
    return presets.defaults("lama")
