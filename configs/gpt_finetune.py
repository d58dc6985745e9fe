"""Fine-tunes GPT for classification, entailment, similarity or multiple choice."""

from ml_collections import ConfigDict

from kgplm_jax import presets


def get_config() -> ConfigDict:
    return presets.defaults("gpt_finetune")
