"""What a family of models must define. The families themselves are in `families/`."""

import functools
import importlib
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from kgplm_jax.huggingface import families
from kgplm_jax.models.architecture import Architecture
from kgplm_jax.models.classifier_head import ClassifierHead

ENCODER, DECODER = "encoder", "decoder"
KIND_NAMES = {ENCODER: "masked LM", DECODER: "decoder"}


class Family(NamedTuple):
    """Models that `transformers` saves with the same config keys and weight names."""

    model_types: tuple[str, ...]  # the values of `model_type` in config.json
    kind: str  # ENCODER or DECODER
    prefix: str  # `base_model_prefix` in transformers
    architecture: Callable[[Any], Architecture]  # converts the transformers config
    # Maps our name of a layer or weight to theirs. `{}` is a block's index. Several of their names,
    # separated by spaces, are concatenated into one weight. An unlisted name is the same in both.
    names: Mapping[str, str]
    requirements: Callable[[Any], dict[str, Any]]  # the config values that our model assumes
    classifier_head: Callable[[Any], ClassifierHead] | None = None  # None for a decoder
    uses_conv1d: bool = False  # its blocks store a matrix as [inputs, outputs], as Flax does
    # Heads whose weights have the same names as another task's, each with its head type. Only the
    # class name in config.json tells which task such weights are for.
    ambiguous_heads: Mapping[str, str] = {}
    class_suffixes: Mapping[str, str] = {}  # by head type, where it is not the usual one
    keys_of_version_4: Callable[[Any], dict[str, Any]] = lambda config: {}  # of `transformers`


@functools.cache
def by_model_type() -> dict[str, Family]:
    modules = pkgutil.iter_modules(families.__path__, f"{families.__name__}.")
    found = [importlib.import_module(module.name).FAMILY for module in modules]
    return {name: family for family in found for name in family.model_types}
