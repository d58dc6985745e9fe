"""GPT's generative pre-training: the next token, on a corpus of plain text."""

from ml_collections import ConfigDict

from kgplm_jax import presets


def get_config() -> ConfigDict:
    return presets.defaults("gpt_pretrain")
