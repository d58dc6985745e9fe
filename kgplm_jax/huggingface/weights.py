"""Converts weights between the names and layouts of `transformers` and ours."""

import contextlib
import copy
import functools
import json
import math
import re
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.numpy
from flax import nnx

from data_prep.common import progress
from data_prep.common.errors import UserError, listed
from data_prep.common.files import atomic_folder, write_json
from kgplm_jax.distributed import compilation
from kgplm_jax.huggingface import configs
from kgplm_jax.huggingface.family import Family
from kgplm_jax.huggingface.head_types import HEAD_TYPES
from kgplm_jax.huggingface.pretrained import (
    DISCRIMINATOR_FILE,
    EXPORT_FORMAT,
    GENERATION_FILE,
    Pretrained,
    opened,
)
from kgplm_jax.models import flatten
from kgplm_jax.models.architecture import Architecture
from kgplm_jax.models.heads import CausalLM, KgPLM, drawn, shapes_of
from kgplm_jax.models.transformer import Compute

_LEAVES = {"kernel": "weight", "scale": "weight", "bias": "bias"}
_ALIGNMENT = 64  # on a CPU, JAX uses an array at such an address without copying it
_BAND = 128  # NumPy transposes this many rows at a time several times as fast as a whole matrix

# The heads that some job uses. A job may leave out the head of another.
_MASKED_LM_HEADS = ("lm_head.", "cls.predictions.", "vocab_", "head.", "decoder.")
_HEADS = (*_MASKED_LM_HEADS, "discriminator.", "qa_outputs.", "score.")
# Other kinds of model, such as taggers, use these names too.
_CLASSIFIER_HEADS = ("classifier.", "classifier.out_proj.", "pre_classifier.")
# What `transformers` saves and no job needs: BERT's sentence heads, tied copies and constants.
_NEEDLESS = re.compile(
    r"(^|\.)(pooler|seq_relationship|(lm_head|predictions)\.decoder)\."
    r"|^(lm_head|decoder|vocab_projector)\.weight$"
    r"|\.(position_ids|token_type_ids|attn\.bias|attn\.masked_bias|rotary_emb\.inv_freq)$|^position_ids$"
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


def _parts(ours: str, array: np.ndarray, family: Family, sizes: Architecture) -> list[np.ndarray]:
    """Returns views of one of our weights: one for each of `their_names`, in PyTorch's layout."""
    array, count = _transposed(ours, array, family), len(their_names(ours, family))
    is_qkv = count > 1 and ".qkv." in ours
    return np.split(array, np.cumsum(sizes.qkv_widths[:2]) if is_qkv else count)


def to_theirs(model: Any, family: Family) -> dict[str, np.ndarray]:
    """Returns the weights, or their gradients, with PyTorch's names and layout."""
    tensors: dict[str, np.ndarray] = {}
    for ours, array in flatten.to_dict(model).items():
        parts = _parts(ours, np.asarray(array), family, model.transformer.sizes)
        tensors |= zip(their_names(ours, family), map(np.ascontiguousarray, parts), strict=True)
    return tensors


def load(
    source: Pretrained,
    compute: Compute = Compute(),
    sizes: Architecture | None = None,
    seed: int | None = None,
    kind: Callable[[Architecture, Compute, nnx.Rngs], Any] | None = None,
) -> Any:
    """Loads the model into host memory. A missing optional head is drawn from `seed`, or zero.

    By default it is a language model.
    """
    compilation.cache_programs()  # whatever runs the model loads it first
    sizes = sizes or source.sizes
    model = shapes_of(kind or (CausalLM if source.is_decoder else KgPLM), sizes, compute)
    optional = (head for head in model.optional_heads if hasattr(model, head))
    new = [head for head in optional if not source.has_head(head)]
    if seed is not None:
        for head in new:
            setattr(model, head, drawn(functools.partial(model.optional_heads[head], sizes), seed))
    prefix, used = f"{source.family.prefix}.", set[str]()

    def as_stored(name: str) -> str:  # a model that was saved without a head has no prefix
        return name if name in tensors or not name.startswith(prefix) else name[len(prefix) :]

    def convert(ours: str, like: Any) -> Any:
        if ours.partition(".")[0] in new:
            return np.zeros(like.shape, np.float32) if seed is None else like
        names = their_names(ours, source.family)
        if missing := [name for name in names if as_stored(name) not in tensors]:
            cure = "Use a masked language model, saved with its head"
            raise UserError(
                f"model.name: {source.name} has no weight {missing[0]}. "
                f"{cure if ours.startswith('lm_head.') else 'Save the model again'}."
            )
        used.update(map(as_stored, names))
        array = _aligned(like.shape)
        for name, part in zip(names, _parts(ours, array, source.family, sizes), strict=True):
            tensor = tensors[as_stored(name)]
            if tuple(tensor.get_shape()) != part.shape:
                raise UserError(
                    f"model.name: {name} of {source.name} does not have the shape that its "
                    "config.json gives. Save the model again."
                )
            for start in range(0, len(part), _BAND):
                part[start : start + _BAND] = tensor[start : min(start + _BAND, len(part))]
        return array

    shapes = flatten.to_dict(model)
    with _tensors(source) as tensors, ThreadPoolExecutor(2) as pool:
        arrays = dict(zip(shapes, pool.map(convert, shapes, shapes.values()), strict=True))
    _warn_of_unknown(source, list(tensors), unused=set(tensors) - used)
    return flatten.from_dict(model, arrays)


def _aligned(shape: tuple[int, ...]) -> np.ndarray:
    size = 4 * math.prod(shape)
    memory = np.empty(size + _ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % _ALIGNMENT :][:size].view(np.float32).reshape(shape)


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


@contextlib.contextmanager
def _tensors(source: Pretrained) -> Iterator[dict[str, Any]]:
    """Yields tensors that are read as they are sliced, so the model is in memory only once."""

    def renamed(name: str) -> str:  # early BERT checkpoints use older names
        return name.replace(".gamma", ".weight").replace(".beta", ".bias")

    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(opened(file)) for file in source.weight_files()]
        yield {renamed(n): file.get_slice(n) for file in files for n in file.offset_keys()}


def _without_paths(file: Path) -> dict[str, Any]:
    """Reads a config. Some say where their model or their files were on the disk."""
    stored = json.loads(file.read_bytes())
    return {key: x for key, x in stored.items() if not key.endswith(("name_or_path", "_file"))}


def _open_to_version_4(folder: Path, source: Pretrained) -> None:
    """Writes the settings in the spellings that versions 4 and 5 of `transformers` both read."""
    config, tokenizer = (folder / name for name in ("config.json", "tokenizer_config.json"))
    write_json(config, _without_paths(config) | source.family.keys_of_version_4(source.config))
    settings = _without_paths(tokenizer)
    if settings.get("tokenizer_class") == "TokenizersBackend":
        settings["tokenizer_class"] = "PreTrainedTokenizerFast"
    if isinstance(settings.get("extra_special_tokens"), list):
        settings["additional_special_tokens"] = settings.pop("extra_special_tokens")
    write_json(tokenizer, settings)


def export(model: Any, source: Pretrained, folder: Path, discriminator: bool = False) -> None:
    """Writes a folder that `transformers` loads. Other files in that folder are kept."""
    tensors = to_theirs(jax.device_get(model), source.family)
    head = {name: tensors[name] for name in tensors if name.startswith("discriminator.")}
    tensors = {n: array for n, array in tensors.items() if n.split(".")[0] not in model.own_heads}
    config = configs.to_transformers(copy.deepcopy(source.config))
    # The name is built by hand, because looking it up in `transformers` needs PyTorch.
    class_prefix, own = type(config).__name__.removesuffix("Config"), HEAD_TYPES[model.head_type]
    suffix = source.family.class_suffixes.get(model.head_type, own.class_suffixes[0])
    config.architectures = [class_prefix + suffix]
    if model.head_type == "qa":
        # `transformers` sizes the head by the labels, and the model may have been a classifier.
        config.id2label, config.problem_type = {0: "LABEL_0", 1: "LABEL_1"}, None
        config.label2id = {name: number for number, name in config.id2label.items()}
    for key in {each.settings_key for each in HEAD_TYPES.values()} - {own.settings_key}:
        vars(config).pop(key, None)
    config.dtype = "float32"
    config.kgplm_format_version = EXPORT_FORMAT

    files = {"model.safetensors": tensors} | ({DISCRIMINATOR_FILE: head} if discriminator else {})
    with atomic_folder(folder) as written:
        config.save_pretrained(written)
        source.tokenizer.save_pretrained(written)
        _open_to_version_4(written, source)
        if model.head_type == "causal_lm" and source.generation_config:
            write_json(written / GENERATION_FILE, source.generation_config)
        for name, content in files.items():
            safetensors.numpy.save_file(content, written / name, {"format": "pt"})
            # safetensors makes a file that only its owner may read.
            shutil.copymode(written / "config.json", written / name)
