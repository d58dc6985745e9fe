"""KgPLM_T ablation: replaces random single tokens, but no spans."""

from ml_collections import ConfigDict

from kgplm_jax import presets


def get_config() -> ConfigDict:
    config = presets.defaults("pretrain")
    config.objective.scheme = "two_tower"
    config.objective.replace_span_probability = 0.0
    return config
