"""Converts weights between the names and layouts of `transformers` and ours."""

import copy
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.numpy
from flax import nnx

from data_prep.common import progress
from data_prep.common.errors import UserError, listed
from data_prep.common.files import atomic_folder
from kgplm_jax.huggingface.family import Family
from kgplm_jax.huggingface.head_types import HEAD_TYPES
from kgplm_jax.huggingface.pretrained import DISCRIMINATOR_FILE, EXPORT_FORMAT, Pretrained, opened
from kgplm_jax.models import flatten
from kgplm_jax.models.architecture import Architecture
from kgplm_jax.models.heads import KgPLM
from kgplm_jax.models.transformer import Compute

_LEAVES = {"kernel": "weight", "scale": "weight", "bias": "bias"}

# The heads that some job uses. A job may leave out the head of another.
_MASKED_LM_HEADS = ("lm_head.", "cls.predictions.", "vocab_", "head.", "decoder.")
_HEADS = (*_MASKED_LM_HEADS, "discriminator.", "qa_outputs.", "score.")
# Other kinds of model, such as taggers, use these names too.
_CLASSIFIER_HEADS = ("classifier.", "classifier.out_proj.", "pre_classifier.")
# What `transformers` saves and no job needs: BERT's sentence heads, tied copies and constants.
_NEEDLESS = re.compile(
    r"(^|\.)(pooler|seq_relationship|(lm_head|predictions)\.decoder)\."
    r"|^(lm_head|decoder|vocab_projector)\.weight$"
    r"|\.(position_ids|token_type_ids|attn\.bias|attn\.masked_bias)$|^position_ids$"
)


def their_names(ours: str, family: Family) -> list[str]:
    """Returns the `transformers` names of the tensors that make up one of our weights."""
    pattern, numbers = re.sub(r"\d+", "{}", ours), re.findall(r"\d+", ours)
    if pattern in family.names:
        return family.names[pattern].format(*numbers).split()
    layer, _, leaf = pattern.rpartition(".")
    stems = family.names.get(layer, layer).format(*numbers).split()
    return [f"{stem}.{_LEAVES[leaf]}" for stem in stems]


def _transposed(ours: str, array: np.ndarray, family: Family) -> np.ndarray:
    """Converts a matrix to or from PyTorch's linear layers, which store it transposed."""
    is_conv1d = family.uses_conv1d and ".blocks." in ours
    return array.T if ours.endswith(".kernel") and not is_conv1d else array


def to_theirs(model: Any, family: Family) -> dict[str, np.ndarray]:
    """Returns the weights, or their gradients, with PyTorch's names and layout."""
    tensors: dict[str, np.ndarray] = {}
    for ours, array in flatten.to_dict(model).items():
        names = their_names(ours, family)
        parts = np.split(_transposed(ours, np.asarray(array), family), len(names))
        tensors |= zip(names, map(np.ascontiguousarray, parts), strict=True)
    return tensors


def load(
    source: Pretrained,
    compute: Compute = Compute(),
    sizes: Architecture | None = None,
    seed: int = 0,
    kind: Callable[[Architecture, Compute, nnx.Rngs], Any] = KgPLM,
) -> Any:
    """Loads the model into host memory. A missing optional head is initialized from `seed`."""
    sizes = sizes or source.sizes
    model = nnx.eval_shape(lambda: kind(sizes, compute, nnx.Rngs(0)))
    optional = (head for head in model.optional_heads if hasattr(model, head))
    new = [head for head in optional if not source.has_head(head)]
    for head in new:
        setattr(model, head, model.optional_heads[head](sizes, nnx.Rngs(seed)))
    tensors, prefix = _read(source), f"{source.family.prefix}."
    stored = list(tensors)

    def as_stored(name: str) -> str:  # a model that was saved without a head has no prefix
        return name if name in tensors or not name.startswith(prefix) else name[len(prefix) :]

    def convert(ours: str, like: Any) -> Any:
        if ours.partition(".")[0] in new:
            return like
        names = their_names(ours, source.family)
        if missing := [name for name in names if as_stored(name) not in tensors]:
            cure = "Use a masked language model, saved with its head"
            raise UserError(
                f"model.name: {source.name} has no weight {missing[0]}. "
                f"{cure if ours.startswith('lm_head.') else 'Save the model again'}."
            )
        whole = np.concatenate([tensors.pop(as_stored(n)) for n in names], dtype=np.float32)
        array = np.ascontiguousarray(_transposed(ours, whole, source.family))
        if array.shape != like.shape:
            raise UserError(
                f"model.name: {names[0]} of {source.name} does not have the shape that its "
                "config.json gives. Save the model again."
            )
        return array

    arrays = {ours: convert(ours, like) for ours, like in flatten.to_dict(model).items()}
    _warn_of_unknown(source, stored, unused=set(tensors))
    return flatten.from_dict(model, arrays)


def _warn_of_unknown(source: Pretrained, stored: list[str], unused: set[str]) -> None:
    used = [name for name in stored if name not in unused]
    heads = _HEADS + _CLASSIFIER_HEADS * source.is_saved_for("classification")
    idle = tuple(head for head in heads if not any(name.startswith(head) for name in used))
    unknown = [name for name in unused if not (name.startswith(idle) or _NEEDLESS.search(name))]
    layers = sorted({re.sub(r"\.(weight|bias)$", "", name) for name in unknown})
    if names := layers + source.other_weight_files():
        progress.note(
            f"warning: {source.name} has a head or other weights that kgplm-jax does not know: "
            f"{listed(names, 5)}. They are not used, and a new export will not have them."
        )


def _read(source: Pretrained) -> dict[str, np.ndarray]:
    tensors = {}
    for file in source.weight_files():
        with opened(file) as weights:
            for stored in weights.offset_keys():
                # Early BERT checkpoints use older names.
                name = stored.replace(".gamma", ".weight").replace(".beta", ".bias")
                tensors[name] = weights.get_tensor(stored)
    return tensors


def export(model: Any, source: Pretrained, folder: Path, discriminator: bool = False) -> None:
    """Writes a folder that `transformers` loads. Other files in that folder are kept."""
    tensors = to_theirs(jax.device_get(model), source.family)
    head = {name: tensors[name] for name in tensors if name.startswith("discriminator.")}
    tensors = {n: array for n, array in tensors.items() if n.split(".")[0] not in model.own_heads}
    config = copy.deepcopy(source.config)
    # The name is built by hand, because looking it up in `transformers` needs PyTorch.
    class_prefix = type(config).__name__.removesuffix("Config")
    config.architectures = [class_prefix + HEAD_TYPES[model.head_type].class_suffix]
    if model.head_type == "qa":
        # `transformers` sizes the head by the labels, and the model may have been a classifier.
        config.id2label, config.problem_type = {0: "LABEL_0", 1: "LABEL_1"}, None
        config.label2id = {name: number for number, name in config.id2label.items()}
    for head_type in HEAD_TYPES.keys() - {model.head_type}:
        vars(config).pop(HEAD_TYPES[head_type].settings_key, None)
    config.dtype = "float32"
    config.kgplm_format_version = EXPORT_FORMAT

    files = {"model.safetensors": tensors} | ({DISCRIMINATOR_FILE: head} if discriminator else {})
    with atomic_folder(folder) as partial:
        config.save_pretrained(partial)
        source.tokenizer.save_pretrained(partial)
        for name, content in files.items():
            safetensors.numpy.save_file(content, partial / name, {"format": "pt"})
            # safetensors makes a file that only its owner may read.
            shutil.copymode(partial / "config.json", partial / name)
