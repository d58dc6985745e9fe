"""A model's config.json, as an object with the attributes that `transformers` would give it."""

import dataclasses
from types import SimpleNamespace
from typing import Any

import msgspec

from kgplm_jax.huggingface.family import Family
from kgplm_jax.models.architecture import Architecture

Config = SimpleNamespace


def read(stored: dict[str, Any], family: Family) -> Config:
    """Asks `transformers` only if a key is missing or wrong: its configs take seconds to import."""
    try:
        if stored.get("rope_scaling"):
            raise ValueError("an older key, which transformers merges into rope_parameters")
        config = _with_labels(stored)
        msgspec.convert(dataclasses.asdict(family.architecture(config)), Architecture)
        for reader in filter(None, (family.requirements, family.classifier_head)):
            reader(config)
    except (AttributeError, LookupError, TypeError, ValueError):
        return _with_labels(to_transformers(Config(**stored)).to_dict())
    return config


def to_transformers(config: Config) -> Any:
    from transformers import AutoConfig

    return AutoConfig.for_model(**vars(config))


def _with_labels(stored: dict[str, Any]) -> Config:
    """Adds the keys about a model's head, which `transformers` omits at their defaults."""
    names = stored.get("id2label") or {n: f"LABEL_{n}" for n in range(stored.get("num_labels", 2))}
    labels = {"id2label": {int(number): name for number, name in names.items()}}
    config = {"architectures": None, "problem_type": None} | stored | labels
    config.pop("num_labels", None)
    return Config(**config)
