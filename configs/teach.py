"""Teaches a model your documents, keeps what it knew, and writes a report. Not in the paper."""

from ml_collections import ConfigDict

from kgplm_jax import presets


def get_config() -> ConfigDict:
    config = presets.defaults("teach")
    config.model.name = "distilroberta-base"
    config.model.dtype = "fastest"
    config.model.dropout = config.model.attention_dropout = 0.0

    config.writer.name = "google/flan-t5-base"
    config.passages.split = True
    config.passages.open_length = 0.5
    config.passages.fit_last_layer = True
    config.objective.masking = "spans"
    config.objective.mask_ratio = 0.25
    config.objective.discriminator_weight = 0.0

    config.retention.trainable = "mlp"
    config.retention.protected_directions = 768
    config.retention.replay_weight = None
    config.retention.replay_ratio = 0.375
    config.retention.mix = 0.9

    config.train.warmup_share = 0.1
    config.train.beta1 = 0.0
    config.train.weight_decay = 0.0
    config.train.epsilon = 1e-8
    config.train.keep_checkpoints = 1
    config.probe.general = True
    return config
