"""Runs a T5 model with CTranslate2, in 8 bits. It is converted once, without PyTorch."""

import ctypes.util
import hashlib
import json
import math
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
from tokenizers import Tokenizer

from data_prep import options
from data_prep.common import cache, hub
from data_prep.common.errors import UserError
from data_prep.common.files import atomic_folder
from data_prep.common.tokenizer import set_plain_text
from kgplm_jax.huggingface.pretrained import opened

_FILES = "config.json", "tokenizer.json", "model.safetensors"
_LONGEST = 32  # tokens of a reply
_BATCH = {"cpu": 16, "cuda": 256}


class T5:
    def __init__(self, name: str, precision: str = "int8") -> None:
        files = [hub.model_file(name, each) for each in _FILES]
        config = json.loads(files[0].read_bytes()) if files[0] else {}
        if not all(files) or config.get("feed_forward_proj") != "gated-gelu":
            raise UserError(
                f"writer.name: {name} is not a Flan-T5 model with {', '.join(_FILES)}. Give one, "
                "or a server's address as --config.writer.url."
            )
        self._tokenizer = set_plain_text(Tokenizer.from_file(str(files[1])))
        key = hashlib.sha256(repr((hub.version(name), precision)).encode()).hexdigest()[:32]
        folder = cache.folder() / "t5" / key
        if not (folder / "model.bin").exists():
            with atomic_folder(folder, f"{uuid.uuid4().hex}.partial") as partial:
                spec = _converted(config, self._tokenizer, Path(str(files[2])))
                spec.validate()
                spec.optimize(precision)
                spec.save(str(partial))
        # Its GPU code needs CUDA 12. One batch on each core is faster than all cores on one batch.
        has_gpu = ".so.12" in (ctypes.util.find_library("cublas") or "")
        self._device = "cuda" if has_gpu and ctranslate2.get_cuda_device_count() else "cpu"
        threads = options.cores() if self._device == "cpu" else 1
        self._model = ctranslate2.Translator(
            str(folder), self._device, inter_threads=threads, intra_threads=1
        )

    def replies(self, prompts: Sequence[str], count: int) -> list[list[str]]:
        """Returns up to `count` replies to each prompt, by beam search, the likeliest first.

        A reply is left out if it is cut off, or has a character that the model cannot spell.
        """
        found = self._model.translate_batch(
            [each.tokens for each in self._tokenizer.encode_batch(list(prompts))],
            max_batch_size=_BATCH[self._device],
            beam_size=count,
            num_hypotheses=count,
            max_decoding_length=_LONGEST,
        )
        whole = ([x for x in own.hypotheses if len(x) < _LONGEST] for own in found)
        decode = self._tokenizer.decoder.decode
        return [[decode(x).strip() for x in own if "<unk>" not in x] for own in whole]

    def chances(self, prompts: Sequence[str], reply: str) -> list[float]:
        """Returns the probability that the reply to each prompt starts with this one."""
        tokens = self._tokenizer.encode(reply, add_special_tokens=False).tokens
        found = self._model.score_batch(
            [each.tokens for each in self._tokenizer.encode_batch(list(prompts))],
            [tokens] * len(prompts),
            max_batch_size=_BATCH[self._device],
        )
        return [math.exp(sum(each.log_probs[: len(tokens)])) for each in found]


def _converted(config: dict[str, Any], tokenizer: Tokenizer, file: Path) -> Any:
    from ctranslate2 import specs

    depths = config["num_layers"], config["num_decoder_layers"]
    spec = specs.TransformerSpec.from_config(
        depths,
        config["num_heads"],
        activation=specs.Activation.GELUTanh,
        ffn_glu=True,
        relative_attention_bias=True,
        rms_norm=True,
    )
    with opened(file) as tensors:

        def weight(path: str, *names: str) -> np.ndarray:
            own = [tensors.get_tensor(f"{path}{name}.weight") for name in names or [""]]
            return np.concatenate(own).astype(np.float32)

        def attention(to: Any, path: str, kind: str, *groups: str) -> None:
            to.queries_scale, to.layer_norm.gamma = 1.0, weight(f"{path}.layer_norm")
            for linear, names in zip(to.linear, groups, strict=True):
                linear.weight = weight(f"{path}.{kind}.", *names)

        reach = np.int32(config.get("relative_attention_max_distance", 128))
        for side, stack in ("encoder", spec.encoder), ("decoder", spec.decoder):
            stack.scale_embeddings = False
            stack.layer_norm.gamma = weight(f"{side}.final_layer_norm")
            bias = weight(f"{side}.block.0.layer.0.SelfAttention.relative_attention_bias")
            for number, layer in enumerate(stack.layer):
                block = f"{side}.block.{number}.layer"
                attention(layer.self_attention, f"{block}.0", "SelfAttention", "qkv", "o")
                layer.self_attention.relative_attention_bias = bias
                layer.self_attention.relative_attention_max_distance = reach
                if side == "decoder":
                    attention(layer.attention, f"{block}.1", "EncDecAttention", "q", "kv", "o")
                mlp, path = layer.ffn, f"{block}.{1 + (side == 'decoder')}"
                mlp.layer_norm.gamma = weight(f"{path}.layer_norm")
                linears = mlp.linear_0, mlp.linear_0_noact, mlp.linear_1
                for linear, name in zip(linears, ("wi_0", "wi_1", "wo"), strict=True):
                    linear.weight = weight(f"{path}.DenseReluDense.{name}")
        spec.encoder.embeddings[0].weight = spec.decoder.embeddings.weight = weight("shared")
        spec.decoder.projection.weight = weight("lm_head")
    tokens = [tokenizer.id_to_token(n) or f"<unused_{n}>" for n in range(config["vocab_size"])]
    spec.register_source_vocabulary(tokens)
    spec.register_target_vocabulary(tokens)
    spec.config.bos_token = spec.config.decoder_start_token = "<pad>"
    return spec
