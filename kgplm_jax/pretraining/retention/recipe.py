"""Applies the `retention` settings to a pre-training workload."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from kgplm_jax.distributed import compilation
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.models import flatten
from kgplm_jax.models.heads import CausalLM, KgPLM
from kgplm_jax.pretraining.retention import directions, general_text
from kgplm_jax.pretraining.retention.general_text import GeneralRows, Weighted
from kgplm_jax.pretraining.retention.replay import MASK_RATIO, ReplayTask, RetentionLookups
from kgplm_jax.pretraining.retention.settings import RetentionConfig
from kgplm_jax.training.setup import Workload

# The heads that an objective adds start from random weights, so they always train and never mix.
_PRETRAINED = r"^(encoder|decoder|lm_head)\."
_TRAINABLE = {"all": None, "mlp": rf"{directions.MLP_MATRICES}|^(?!{_PRETRAINED})"}
_DIRECTIONS_LENGTH = 128


def apply(
    work: Workload,
    config: RetentionConfig,
    source: Pretrained,
    start: KgPLM | CausalLM | None = None,
    texts: Sequence[Weighted] = (),
) -> Workload:
    """Adds freezing, replay and damping to `work`. Before `with_directions`, it only compiles."""
    work = dataclasses.replace(work, trainable=_TRAINABLE[config.trainable])
    if not config.reads_general_text:
        return work
    general, first, dampings, (rows, length, *_) = None, {}, {}, work.setup.shape
    flops, sizes = work.flops or 0, work.setup.sizes
    model = start or work.model_shapes()
    if config.replay_weight:
        short, first = config.replay_length(length), changing(model, config)
        # The starting model's forward pass costs a third of the trained one's two passes.
        flops += 4 / 3 * sizes.pass_flops(short, MASK_RATIO) * short / length
        ids = np.zeros((1, short), np.int32)
        general = GeneralRows(ids, ids, ids.astype(np.float32))
        if start:
            general = general_text.rows(texts, short)
    if count := config.protected_directions:
        dampings = directions.shapes(model, count)
        matrices = flatten.to_dict(model)
        products = sum(len(x.directions) * matrices[name].size for name, x in dampings.items())
        flops += 8 * products / (rows * length)  # two products, for the gradient and the update
    return dataclasses.replace(
        work,
        task=ReplayTask(work.task, config.replay_weight or 0, source.mask_id),
        lookups=RetentionLookups(work.lookups, general, first, dampings),
        wrap_optimizer=directions.damped if dampings else work.wrap_optimizer,
        flops=flops,
    )


def with_directions(
    work: Workload,
    config: RetentionConfig,
    source: Pretrained,
    start: KgPLM | CausalLM,
    texts: Sequence[Weighted],
) -> Workload:
    """Finds the protected directions, of which `apply` left only the shapes."""
    if not config.protected_directions:
        return work
    length = min(_DIRECTIONS_LENGTH, source.sizes.max_length)
    sample = general_text.masked_sample(texts, source.mask_id, length)
    dampings = directions.find(start, *sample, config.protected_directions)
    return dataclasses.replace(work, lookups=work.lookups._replace(dampings=dampings))


def changing(model: KgPLM | CausalLM, config: RetentionConfig) -> dict[str, Any]:
    """Returns the pretrained weights that training changes."""
    return flatten.matching(
        model, _PRETRAINED if config.trainable == "all" else directions.MLP_MATRICES
    )


def mixer(start: KgPLM | CausalLM, config: RetentionConfig) -> Callable[[Any], Any]:
    """Returns the function that turns the trained model into the one to evaluate and export."""
    if config.mix == 1:
        return lambda model: model
    first = changing(start, config)
    return lambda model: flatten.update(model, _mixed(changing(model, config), first, config.mix))


@compilation.jit
def _mixed(trained: Any, start: Any, share: float) -> Any:
    """Returns `share * trained + (1 - share) * start` (WiSE-FT, Wortsman et al. 2022)."""
    return jax.tree.map(lambda now, first: first + share * (now - first), trained, start)
