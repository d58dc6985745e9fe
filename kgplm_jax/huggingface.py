"""Weights in from `transformers` and back out, driven by one table of names for each family."""

import copy
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.numpy
from flax import nnx

from data_prep.errors import UserError
from kgplm_jax import named
from kgplm_jax.architecture import Architecture
from kgplm_jax.models.heads import GPT, Discriminator, KgPLM, Reader
from kgplm_jax.models.layers import Dense
from kgplm_jax.models.transformer import Compute
from kgplm_jax.pretrained import DISCRIMINATOR_FILE, EXPORT_FORMAT, Pretrained, opened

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
_GPT_EMBEDDINGS = {"words": "tokens_embed.weight", "positions": "positions_embed.weight"}
_GPT_BLOCK = {
    "qkv": "attn.c_attn",
    "attention_out": "attn.c_proj",
    "attention_norm": "ln_1",
    "mlp_in": "mlp.c_fc",
    "mlp_out": "mlp.c_proj",
    "mlp_norm": "ln_2",
}
_LEAVES = {"kernel": "weight", "scale": "weight", "bias": "bias"}

# The heads that a model need not come with.
_NEW_HEADS: dict[str, Callable[[Architecture, nnx.Rngs], nnx.Module]] = {
    "discriminator": Discriminator,
    "qa_outputs": lambda sizes, rngs: Dense(sizes.width, 2, rngs),
}


def their_names(ours: str, family: str) -> list[str]:
    match ours.split("."):
        case ["encoder", "blocks", index, layer, *leaf]:
            stems = [f"{family}.encoder.layer.{index}.{name}" for name in _BLOCK[layer].split()]
        case ["encoder", layer, *leaf]:
            stems = [f"{family}.embeddings.{_EMBEDDINGS[layer]}"]
        case ["decoder", "blocks", index, layer, *leaf]:
            stems = [f"{family}.h.{index}.{_GPT_BLOCK[layer]}"]
        case ["decoder", layer, *leaf]:
            stems = [f"{family}.{_GPT_EMBEDDINGS[layer]}"]
        case ["lm_head", layer, *leaf]:
            stems = [_LM_HEAD[family][layer]]
        case [*path, last]:
            stems, leaf = [".".join(path)], [last]
    return [f"{stem}.{_LEAVES[leaf[0]]}" if leaf else stem for stem in stems]


def _turned(ours: str, array: np.ndarray) -> np.ndarray:
    """PyTorch stores a layer's matrix transposed, except in GPT's blocks."""
    return array.T if ours.endswith(".kernel") and not ours.startswith("decoder.") else array


def to_theirs(model: Any, family: str) -> dict[str, np.ndarray]:
    """The weights, or their gradients, under PyTorch's names and in its layout."""
    tensors: dict[str, np.ndarray] = {}
    for ours, array in named.leaves(model).items():
        names = their_names(ours, family)
        parts = np.split(_turned(ours, np.asarray(array)), len(names))
        tensors |= zip(names, map(np.ascontiguousarray, parts), strict=True)
    return tensors


def load(
    source: Pretrained,
    compute: Compute = Compute(),
    sizes: Architecture | None = None,
    seed: int = 0,
    kind: Callable[[Architecture, Compute, nnx.Rngs], Any] = KgPLM,
) -> Any:
    """The model, with its weights on the host. A head that may be missing is drawn by `seed`."""
    sizes = sizes or source.sizes
    model = nnx.eval_shape(lambda: kind(sizes, compute, nnx.Rngs(0)))
    new = [head for head in _NEW_HEADS if hasattr(model, head) and not source.has_head(head)]
    for head in new:
        setattr(model, head, _NEW_HEADS[head](sizes, nnx.Rngs(seed)))
    tensors = _read(source)

    def convert(ours: str, like: Any) -> Any:
        if ours.partition(".")[0] in new:
            return like
        names = their_names(ours, source.family)
        if missing := [name for name in names if name not in tensors]:
            cure = "Use a masked language model, saved with its head"
            raise UserError(
                f"model.name: {source.name} has no weight {missing[0]}. "
                f"{cure if ours.startswith('lm_head.') else 'Save the model again'}."
            )
        whole = np.concatenate([tensors.pop(name) for name in names], dtype=np.float32)
        array = np.ascontiguousarray(_turned(ours, whole))
        if array.shape != like.shape:
            raise UserError(
                f"model.name: {names[0]} of {source.name} does not have the shape that its "
                "config.json gives. Save the model again."
            )
        return array

    return named.refill(
        model, {ours: convert(ours, like) for ours, like in named.leaves(model).items()}
    )


def _read(source: Pretrained) -> dict[str, np.ndarray]:
    tensors = {}
    for file in source.weight_files():
        with opened(file) as weights:
            for stored in weights.offset_keys():
                # The first BERT checkpoints have older names, and a model without a head no prefix.
                name = stored.replace(".gamma", ".weight").replace(".beta", ".bias")
                tensors[name] = tensors[f"{source.family}.{name}"] = weights.get_tensor(stored)
    return tensors


def _class_name(model: Any, config: Any) -> str:
    """Spelt out, since the table of these in `transformers` needs PyTorch."""
    if isinstance(model, GPT):
        head = "ForSequenceClassification" if hasattr(model, "score") else "LMHeadModel"
    else:
        head = "ForQuestionAnswering" if isinstance(model, Reader) else "ForMaskedLM"
    return type(config).__name__.removesuffix("Config") + head


def export(model: Any, source: Pretrained, folder: Path, discriminator: bool = False) -> None:
    """Writes a folder that `transformers` loads. It appears whole or not at all."""
    tensors = to_theirs(jax.device_get(model), source.family)
    head = {name: tensors[name] for name in tensors if name.startswith("discriminator.")}
    known = (source.family, "lm_head", "cls", "qa_outputs", "score")
    tensors = {name: tensors[name] for name in tensors if name.split(".")[0] in known}
    config = copy.deepcopy(source.config)
    config.architectures = [_class_name(model, config)]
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
