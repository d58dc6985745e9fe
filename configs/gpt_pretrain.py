"""Pre-trains GPT to predict the next token of a plain-text corpus."""

from ml_collections import ConfigDict

from kgplm_jax import presets


def get_config() -> ConfigDict:
    return presets.defaults("gpt_pretrain")
