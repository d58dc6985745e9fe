"""What every contestant trains on: one corpus, one shape, one precision."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kgplm_jax.check import made_up
from kgplm_jax.huggingface.family import by_model_type
from kgplm_jax.models.architecture import Architecture
from kgplm_jax.pretraining.settings import ObjectiveConfig

SPECIAL_IDS = (0, 1, 2, 3, 50264)  # RoBERTa's, with the mask last
STEPS = 100_000  # sets the schedule only
# Each model's type, and the keys in which its config differs from the default of `transformers`.
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "roberta-base": ("roberta", made_up.ROBERTA_BASE),
    "ModernBERT-base": ("modernbert", {}),
    "SmolLM2-135M": ("llama", made_up.SMOL_LM),
}


@dataclass(frozen=True)
class Workload:
    corpus: Path
    device: str  # cpu, gpu or tpu
    batch_size: int
    sizes: Architecture
    objective: ObjectiveConfig
    dtype: str
    model: str  # a key of MODELS


def stock_config(model: str, depth: int | None) -> Any:
    """The model's config in `transformers`, with its own depth unless one is given."""
    from transformers import AutoConfig

    model_type, keys = MODELS[model]
    return AutoConfig.for_model(
        model_type, **keys | ({"num_hidden_layers": depth} if depth else {})
    )


def architecture(model: str, depth: int | None) -> Architecture:
    config = stock_config(model, depth)
    return by_model_type()[config.model_type].architecture(config)
