"""Weights in from `transformers` and back out, driven by one table of names for each family."""

import copy
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.numpy
from flax import nnx

from data_prep.errors import UserError
from kgplm_jax import named
from kgplm_jax.architecture import Architecture
from kgplm_jax.models.heads import Discriminator, KgPLM
from kgplm_jax.models.transformer import Compute
from kgplm_jax.pretrained import DISCRIMINATOR_FILE, EXPORT_FORMAT, Pretrained

# Our name: theirs. Several of theirs lie side by side in ours.
_EMBEDDINGS = {
    "words": "word_embeddings.weight",
    "positions": "position_embeddings.weight",
    "token_types": "token_type_embeddings.weight",
    "norm": "LayerNorm",
}
_BLOCK = {
    "qkv": "attention.self.query attention.self.key attention.self.value",
    "attention_out": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "mlp_in": "intermediate.dense",
    "mlp_out": "output.dense",
    "mlp_norm": "output.LayerNorm",
}
_LM_HEAD = {
    "roberta": {"dense": "lm_head.dense", "norm": "lm_head.layer_norm", "bias": "lm_head.bias"},
    "bert": {
        "dense": "cls.predictions.transform.dense",
        "norm": "cls.predictions.transform.LayerNorm",
        "bias": "cls.predictions.bias",
    },
}
_LEAVES = {"kernel": "weight", "scale": "weight", "bias": "bias"}


def their_names(ours: str, family: str) -> list[str]:
    match ours.split("."):
        case ["encoder", "blocks", index, layer, *leaf]:
            stems = [f"{family}.encoder.layer.{index}.{name}" for name in _BLOCK[layer].split()]
        case ["encoder", layer, *leaf]:
            stems = [f"{family}.embeddings.{_EMBEDDINGS[layer]}"]
        case ["lm_head", layer, *leaf]:
            stems = [_LM_HEAD[family][layer]]
        case [head, layer, *leaf]:
            stems = [f"{head}.{layer}"]
    return [f"{stem}.{_LEAVES[leaf[0]]}" if leaf else stem for stem in stems]


def to_theirs(model: KgPLM, family: str) -> dict[str, np.ndarray]:
    """The weights, or their gradients, under PyTorch's names and in its layout."""
    tensors: dict[str, np.ndarray] = {}
    for ours, array in named.leaves(model).items():
        names = their_names(ours, family)
        whole = np.asarray(array).T if ours.endswith(".kernel") else np.asarray(array)
        tensors |= zip(names, map(np.ascontiguousarray, np.split(whole, len(names))), strict=True)
    return tensors


def load(
    source: Pretrained,
    compute: Compute = Compute(),
    sizes: Architecture | None = None,
    seed: int = 0,
) -> KgPLM:
    """The model, with its weights on the host. A missing discriminator head is drawn by `seed`."""
    sizes = sizes or source.sizes
    model = nnx.eval_shape(lambda: KgPLM(sizes, compute, nnx.Rngs(0)))
    head = source.file(DISCRIMINATOR_FILE)
    if not head:
        model.discriminator = Discriminator(sizes, nnx.Rngs(seed))
    tensors = dict(_read([*source.weight_files(), *([head] if head else [])]))

    def convert(ours: str, like: Any) -> Any:
        if not head and ours.startswith("discriminator."):
            return like
        names = their_names(ours, source.family)
        if missing := [name for name in names if name not in tensors]:
            raise UserError(
                f"model.name: {source.name} has no weight {missing[0]}. "
                "Use a masked language model, saved with its head."
            )
        whole = np.concatenate([tensors.pop(name) for name in names], dtype=np.float32)
        array = np.ascontiguousarray(whole.T) if ours.endswith(".kernel") else whole
        if array.shape != like.shape:
            raise UserError(
                f"model.name: {names[0]} of {source.name} does not have the shape that its "
                "config.json gives. Save the model again."
            )
        return array

    return named.refill(
        model, {ours: convert(ours, like) for ours, like in named.leaves(model).items()}
    )


def _read(files: list[Path]) -> Iterator[tuple[str, np.ndarray]]:
    for file in files:
        try:
            tensors = safetensors.numpy.load_file(file)
        except safetensors.SafetensorError as error:
            raise UserError(f"{file} is damaged ({error}). Copy or download it again.") from error
        for name, tensor in tensors.items():
            # The first BERT checkpoints have these older names.
            yield name.replace(".gamma", ".weight").replace(".beta", ".bias"), tensor


def export(model: KgPLM, source: Pretrained, folder: Path, discriminator: bool) -> None:
    """Writes a folder that `transformers` loads as a masked LM. It appears whole or not at all."""
    from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

    tensors = to_theirs(jax.device_get(model), source.family)
    head = {name: tensors[name] for name in tensors if name.startswith("discriminator.")}
    own = (source.family, "lm_head", "cls")
    tensors = {name: tensors[name] for name in tensors if name.split(".")[0] in own}
    config = copy.deepcopy(source.config)
    config.architectures = [MODEL_FOR_MASKED_LM_MAPPING_NAMES[config.model_type]]
    config.dtype = "float32"
    config.kgplm_format_version = EXPORT_FORMAT

    partial = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    config.save_pretrained(partial)
    source.tokenizer.save_pretrained(partial)
    files = {"model.safetensors": tensors} | ({DISCRIMINATOR_FILE: head} if discriminator else {})
    for name, content in files.items():
        safetensors.numpy.save_file(content, partial / name, {"format": "pt"})
        shutil.copymode(partial / "config.json", partial / name)  # else only its owner may read it
    if folder.exists():  # the user may keep files of their own there
        for file in partial.iterdir():
            file.replace(folder / file.name)
        partial.rmdir()
    else:
        partial.rename(folder)
