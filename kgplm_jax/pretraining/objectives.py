"""The pre-training objectives that `objective.scheme` can name. Does not import JAX."""

import os
import pkgutil
import re
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from data_prep.common.errors import UserError
from kgplm_jax.huggingface.family import DECODER, ENCODER


class Objective(NamedTuple):
    """One objective. `check` and `idle_keys` are called with the `objective` settings."""

    task: str  # "module:Class" of a `kgplm.PretrainingTask`
    check: Callable[[Any], None] = lambda config: None  # raises UserError for unusable settings
    idle_keys: Callable[[Any], set[str]] = lambda config: set()  # the keys that have no effect
    kind: str | None = ENCODER  # of the models that it trains; None: its class says so


def _check_kgplm(config: Any) -> None:
    has_samples = config.scheme == "pipeline" and config.mask_ratio
    if config.discriminator_weight and not config.replace_ratio and not has_samples:
        raise UserError(
            "objective.replace_ratio is 0, so the discriminator would never see a replaced "
            "token: raise it, or set objective.discriminator_weight to 0."
        )


def _idle_in_kgplm(config: Any) -> set[str]:
    idle = set() if config.mask_ratio else {"mask_span_probability"}
    if not (config.discriminator_weight and config.replace_ratio):
        idle |= {"replace_span_probability", "max_replaced_span_share"}
    return idle if config.discriminator_weight else idle | {"replace_ratio"}


def _check_wklm(config: Any) -> None:
    if not (config.mask_ratio and config.discriminator_weight):
        raise UserError(
            "WKLM has both losses: keep objective.mask_ratio and "
            "objective.discriminator_weight above 0."
        )


def _check_shortened(config: Any) -> None:
    if config.discriminator_weight or not config.keep_ratio:
        raise UserError(
            "The scheme shortened has no discriminator: set objective.discriminator_weight to 0, "
            "and keep objective.keep_ratio above 0."
        )


def _check_next_token(config: Any) -> None:
    if config.discriminator_weight:
        raise UserError(
            "The scheme next_token has no discriminator: set objective.discriminator_weight to 0."
        )


NEXT_TOKEN = "next_token"
_OF_K_REPLACE = {"replace_ratio", "replace_span_probability", "max_replaced_span_share"}
_KGPLM = Objective("kgplm_jax.pretraining.kgplm:KgPLMTask", _check_kgplm, _idle_in_kgplm)
OBJECTIVES = {
    "pipeline": _KGPLM,
    "two_tower": _KGPLM,
    "shortened": Objective(
        "kgplm_jax.pretraining.shortened:ShortenedTask",
        _check_shortened,
        lambda config: {"masking", *_OF_K_REPLACE},
    ),
    NEXT_TOKEN: Objective(
        "kgplm_jax.pretraining.next_token:NextTokenTask",
        _check_next_token,
        lambda config: {"mask_ratio", "mask_span_probability", *_OF_K_REPLACE},
        DECODER,
    ),
    "wklm": Objective(
        "kgplm_jax.pretraining.wklm:WKLMTask",
        _check_wklm,
        lambda config: {
            "mask_span_probability",
            "replace_ratio",
            "max_replaced_span_share",
        },
    ),
}


def find(scheme: str) -> Objective:
    """Returns a built-in objective, or else the user's own: `my_file:MyTask`."""
    if scheme not in OBJECTIVES and not re.fullmatch(r".+:[\w.]+", scheme):
        raise UserError(
            f"objective.scheme cannot be {scheme!r}. Use one of: {', '.join(OBJECTIVES)}, or a "
            "class of your own as my_file:MyTask."
        )
    return OBJECTIVES.get(scheme) or Objective(scheme, kind=None)


def task_of(config: Any) -> Any:
    """Imports the objective's class, and so JAX. A module may be in the current folder."""
    from kgplm_jax.pretraining.kgplm import PretrainingTask

    path, _, name = find(config.scheme).task.rpartition(":")
    folder, module = os.path.split(os.path.expanduser(path.removesuffix(".py")))
    if config.scheme not in OBJECTIVES and os.path.abspath(folder) not in sys.path:
        sys.path.append(os.path.abspath(folder))
    try:
        found = pkgutil.resolve_name(f"{module}:{name}")
    except Exception as error:  # the user's code may raise anything
        raise UserError(
            f"objective.scheme: cannot import {config.scheme} ({type(error).__name__}: {error}). "
            "Give a module or the path of a file, a colon, and a class."
        ) from error
    if not (isinstance(found, type) and issubclass(found, PretrainingTask)):
        raise UserError(f"objective.scheme: make {name} a subclass of kgplm_jax.PretrainingTask.")
    parts = "loss_weights", "prepare", "measure"
    if missing := [each for each in parts if not hasattr(found, each)]:
        raise UserError(f"objective.scheme: {name} has no {' or '.join(missing)}. Define it.")
    return found(config)
