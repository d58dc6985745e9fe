"""A model on the hub or in a folder: its settings, tokenizer and files. No JAX here."""

import contextlib
import functools
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors

from data_prep import tokenizer as tokenizers
from data_prep.errors import UserError
from kgplm_jax.architecture import Architecture

EXPORT_FORMAT = 1
DISCRIMINATOR_FILE = "discriminator.safetensors"

# By the model's type: its family, which is also the first part of its weights' names.
ENCODERS = {"roberta": "roberta", "xlm-roberta": "roberta", "camembert": "roberta", "bert": "bert"}
DECODERS = {"openai-gpt": "transformer"}
FAMILIES = ENCODERS | DECODERS

_NEEDED = {
    "hidden_act": "gelu",
    "afn": "gelu",
    "position_embedding_type": "absolute",
    "tie_word_embeddings": True,
    "is_decoder": False,
}


@dataclass(frozen=True)
class Pretrained:
    name: str
    config: Any  # as transformers reads it
    tokenizer: Any

    @classmethod
    def find(cls, name: str, types: dict[str, str] = ENCODERS) -> "Pretrained":
        """Reads all but the weights, and refuses a model that we would compute wrongly."""
        from transformers import AutoConfig

        name = os.path.expanduser(name)
        file = Path(name, "config.json")
        if Path(name).exists() and not (file.is_file() and b'"model_type"' in file.read_bytes()):
            raise UserError(
                f"model.name: {name} has no config.json with a model_type. Name a model's folder; "
                "for a run, name its export/."
            )
        try:
            config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        except Exception as error:  # the hub, JSON and a config's checks share no narrower type
            raise UserError(
                f"model.name: cannot load {name}. Name a model's folder, or a model on the hub "
                f"while online. ({str(error).splitlines()[0]})"
            ) from error
        cls(name, config, None).require_type(types)
        if getattr(config, "kgplm_format_version", EXPORT_FORMAT) > EXPORT_FORMAT:
            raise UserError(f"model.name: {name} has a newer export format. Upgrade kgplm-jax.")
        for key, needed in _NEEDED.items():
            if getattr(config, key, needed) != needed:
                raise UserError(
                    f"model.name: {name} is not supported. Use one with {key}={needed}."
                )
        if config.model_type in DECODERS and config.embd_pdrop != config.resid_pdrop:
            raise UserError(
                f"model.name: {name} has two dropout rates. Set its embd_pdrop to its resid_pdrop."
            )
        tokenizer = tokenizers.load(name)
        lacks_mask = config.model_type in ENCODERS and tokenizer.mask_token_id is None
        if lacks_mask or len(tokenizer) > config.vocab_size:
            raise UserError(
                f"model.name: the tokenizer of {name} has no mask token, or more tokens than the "
                "model. Save the model's own tokenizer beside it."
            )
        return cls(name, config, tokenizer)

    @property
    def family(self) -> str:
        return FAMILIES[self.config.model_type]

    @property
    def sizes(self) -> Architecture:
        config = self.config
        shared = functools.partial(
            Architecture,
            vocabulary=config.vocab_size,
            width=config.hidden_size,
            depth=config.num_hidden_layers,
            heads=config.num_attention_heads,
            positions=config.max_position_embeddings,
        )
        if config.model_type in DECODERS:
            return shared(
                inner_width=4 * config.hidden_size,
                first_position=0,
                token_types=0,
                norm_epsilon=config.layer_norm_epsilon,
                dropout=config.resid_pdrop,
                attention_dropout=config.attn_pdrop,
                causal=True,
                embedding_norm=False,
                exact_gelu=False,
            )
        return shared(
            inner_width=config.intermediate_size,
            first_position=config.pad_token_id + 1 if self.family == "roberta" else 0,
            token_types=config.type_vocab_size,
            norm_epsilon=config.layer_norm_eps,
            dropout=config.hidden_dropout_prob,
            attention_dropout=config.attention_probs_dropout_prob,
        )

    @property
    def special_ids(self) -> list[int]:
        """The special tokens, and any rows of the embedding that no token has."""
        return [
            *self.tokenizer.all_special_ids,
            *range(len(self.tokenizer), self.config.vocab_size),
        ]

    def check_length(self, length: int | None, key: str) -> int:
        """`length`, or without it the most that the model reads."""
        if length and length > self.sizes.max_length:
            raise UserError(
                f"{key} is {length}, but model.name={self.name} reads at most "
                f"{self.sizes.max_length} tokens. Lower it."
            )
        return length or self.sizes.max_length

    def require_type(self, types: dict[str, str]) -> None:
        if self.config.model_type not in types:
            raise UserError(
                f"model.name: {self.name} is a {self.config.model_type} model. "
                f"Use one of these types: {', '.join(types)}."
            )

    def require_answer_head(self) -> None:
        if not self.has_head("qa_outputs"):
            raise UserError(
                f"model.name: {self.name} has no answer head. Fine-tune it with the preset "
                "mrqa_single or squad2, and name that run's export/."
            )

    def has_head(self, head: str) -> bool:
        """Whether some weight's name starts with `head`. Only the files' headers are read."""
        for file in self.weight_files():
            with opened(file) as weights:
                if any(name.startswith(f"{head}.") for name in weights.offset_keys()):
                    return True
        return False

    def check_weights(self) -> None:
        """Downloads them if need be, and reads their headers."""
        self.has_head("")

    def weight_files(self) -> list[Path]:
        """The model's safetensors files, downloaded if need be."""
        head = [path] if (path := self.file(DISCRIMINATOR_FILE)) else []
        if whole := self.file("model.safetensors"):
            return [whole, *head]
        if index := self.file("model.safetensors.index.json"):
            names = sorted(set(json.loads(index.read_bytes())["weight_map"].values()))
            return [path for name in names if (path := self.file(name))] + head
        raise UserError(
            f"model.name: {self.name} has no model.safetensors. Load it in transformers, and "
            "write it to a folder with save_pretrained."
        )

    def file(self, name: str) -> Path | None:
        from transformers.utils import cached_file

        path = cached_file(self.name, name, _raise_exceptions_for_missing_entries=False)
        return Path(path) if path else None


@contextlib.contextmanager
def opened(file: Path) -> Iterator[Any]:
    try:
        with safetensors.safe_open(file, "numpy") as weights:
            yield weights
    except safetensors.SafetensorError as error:
        raise UserError(f"{file} is damaged ({error}). Copy or download it again.") from error
