"""KgPLM in JAX: knowledge-guided continued pre-training of RoBERTa (He et al. 2020).

docs/python.md describes these names. Each is imported on first use, so the package loads quickly.
"""

import importlib
from typing import Any

_MODULES = {
    "load": "kgplm_jax.api.model",
    "Model": "kgplm_jax.api.model",
    "ask": "kgplm_jax.api.asking",
    "chart": "kgplm_jax.api.comparing",
    "side_by_side": "kgplm_jax.api.comparing",
    "stored": "kgplm_jax.api.comparing",
    "build_corpus": "kgplm_jax.api.corpus",
    "teach": "kgplm_jax.api.teaching",
    "curves": "kgplm_jax.api.teaching",
    "run": "kgplm_jax.api.teaching",
    "SAMPLE_TEXT": "kgplm_jax.api.teaching",
    "SAMPLE_FACTS": "kgplm_jax.api.teaching",
    "SAMPLE_DOCUMENTS": "kgplm_jax.api.teaching",
    "SAMPLE_QUESTIONS": "kgplm_jax.api.teaching",
    "show_corruption": "kgplm_jax.api.preview",
    "PretrainingTask": "kgplm_jax.pretraining.kgplm",
    "KgPLMTask": "kgplm_jax.pretraining.kgplm",
    "NextTokenTask": "kgplm_jax.pretraining.next_token",
    "Mean": "kgplm_jax.training.metrics",
    "fetch_data": "kgplm_jax.fetch",
    "KgplmWarning": "data_prep.common.errors",
    "UserError": "data_prep.common.errors",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return sorted(__all__)
