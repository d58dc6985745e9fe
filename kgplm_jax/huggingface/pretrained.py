"""Finds a model on the Hub or in a folder: its config, tokenizer and files. It imports no JAX."""

import contextlib
import copy
import functools
import hashlib
import json
import os
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from data_prep.common import tokenizer as tokenizers
from data_prep.common.errors import UserError, require_utf8
from data_prep.common.hub import model_file
from kgplm_jax.huggingface import configs
from kgplm_jax.huggingface.family import DECODER, ENCODER, KIND_NAMES, Family, by_model_type
from kgplm_jax.huggingface.head_types import HEAD_TYPES
from kgplm_jax.huggingface.pickles import as_safetensors
from kgplm_jax.models.architecture import Architecture

EXPORT_FORMAT = 1
NEW_MODEL = "A new GPT"  # the name of a model that has no files yet
DISCRIMINATOR_FILE = "discriminator.safetensors"
GENERATION_FILE = "generation_config.json"


@dataclass(frozen=True)
class Pretrained:
    name: str
    config: configs.Config
    tokenizer: Any

    @classmethod
    def find(cls, name: str, kind: str | None = ENCODER) -> "Pretrained":
        """Loads the config and the tokenizer, and refuses a model that is not supported."""
        name = os.path.expanduser(name)
        if "://" in name:
            raise UserError(f"model.name: {name} is not on a disk. Copy it to a local folder.")
        require_utf8(name, "model.name")
        file = Path(name, "config.json")
        if Path(name).exists() and not (file.is_file() and "model_type" in _json(file)):
            raise UserError(
                f"model.name: {name} has no config.json with a model_type. Name a model's folder; "
                "for a run, name its export/."
            )
        try:
            stored = json.loads((model_file(name, "config.json") or file).read_bytes())
            _require_type(name, str(stored["model_type"]), kind)
            family = by_model_type()[stored["model_type"]]
            config = configs.read(stored, family)
        except UserError:
            raise
        except Exception as error:  # Hub, JSON and config errors have no common type
            raise UserError(
                f"model.name: cannot load {name}. Name a model's folder, or a model on the hub "
                f"while online. ({str(error).splitlines()[0]})"
            ) from error
        if getattr(config, "kgplm_format_version", EXPORT_FORMAT) > EXPORT_FORMAT:
            raise UserError(f"model.name: {name} has a newer export format. Upgrade kgplm-jax.")
        for key, needed in family.requirements(config).items():
            if getattr(config, key, needed) != needed:
                cure = f"Use one with {key}={needed}."
                raise UserError(f"model.name: {name} is not supported. {cure}")
        tokenizer = tokenizers.load(name)
        lacks_mask = family.kind == ENCODER and tokenizer.mask_token_id is None
        if lacks_mask or len(tokenizer) > config.vocab_size:
            raise UserError(
                f"model.name: the tokenizer of {name} has no mask token, or more tokens than the "
                "model. Save the model's own tokenizer beside it."
            )
        return cls(name, config, tokenizer)

    @property
    def family(self) -> Family:
        return by_model_type()[self.config.model_type]

    @property
    def is_decoder(self) -> bool:
        return self.family.kind == DECODER

    @property
    def mask_id(self) -> int | None:
        return None if self.is_decoder else self.tokenizer.mask_token_id

    @functools.cached_property
    def generation_config(self) -> dict[str, Any]:
        file = self.name != NEW_MODEL and self.file(GENERATION_FILE)
        return _json(file) if file else {}

    @property
    def sizes(self) -> Architecture:
        return self.family.architecture(self.config)

    @property
    def special_ids(self) -> list[int]:
        """The ids of the special tokens, and of embedding rows that belong to no token."""
        unused = range(len(self.tokenizer), self.config.vocab_size)
        return [*self.tokenizer.all_special_ids, *unused]

    @functools.cached_property
    def is_ordinary(self) -> np.ndarray:
        """A mask over the vocabulary that is False at `special_ids`."""
        return ~np.isin(np.arange(self.sizes.vocabulary), self.special_ids)

    @functools.cached_property
    def fingerprint(self) -> str:
        """A hash of the weights, the config and the vocabulary, wherever they are stored."""
        self.check_weights()
        config = _json(file) if (file := self.file("config.json")) else {}
        config.pop("transformers_version", None)
        weights = list(map(_checksum, self.weight_files()))
        content = [weights, config, tokenizers.fingerprint(self.tokenizer)]
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()

    def check_length(self, length: int | None, key: str) -> int:
        """Returns `length`, by default the model's maximum, and refuses a longer one."""
        if length and length > self.sizes.max_length:
            raise UserError(
                f"{key} is {length}, but model.name={self.name} reads at most "
                f"{self.sizes.max_length} tokens. Lower it."
            )
        return length or self.sizes.max_length

    def require_kind(self, kind: str | None) -> Family:
        _require_type(self.name, self.config.model_type, kind)
        return self.family

    def task_settings(self, head_type: str) -> Any:
        """Returns the fine-tuning settings that an export stores, or None for any other model."""
        return getattr(self.config, HEAD_TYPES[head_type].settings_key, None)

    def with_task_settings(self, head_type: str, settings: Any) -> "Pretrained":
        """Returns a copy whose export will store these settings, or with None no such settings."""
        config, key = copy.deepcopy(self.config), HEAD_TYPES[head_type].settings_key
        vars(config).pop(key, None)
        vars(config).update({} if settings is None else {key: settings})
        return Pretrained(self.name, config, self.tokenizer)

    def is_saved_for(self, head_type: str) -> bool:
        """Returns whether config.json names the `transformers` class of that type of head."""
        suffixes = HEAD_TYPES[head_type].class_suffixes
        return any(name.endswith(suffixes) for name in self.config.architectures or ())

    def has_head(self, head: str) -> bool:
        """Returns whether the weights include the head that we call `head`. Reads only headers."""
        head_type = self.family.ambiguous_heads.get(head)
        if head_type and not self.is_saved_for(head_type):
            return False
        prefix = f"{self.family.names.get(head, head)}."
        for file in self.weight_files():
            with opened(file) as weights:
                if any(name.startswith(prefix) for name in weights.offset_keys()):
                    return True
        return False

    def weight_size(self) -> float:
        """Returns the root mean square of the last MLP matrix in a decoder's middle block."""
        import ml_dtypes  # noqa: F401  # NumPy then reads bfloat16

        layer = self.family.names["decoder.blocks.{}.mlp_out"].format(self.sizes.depth // 2)
        wanted = f"{layer}.weight".removeprefix(f"{self.family.prefix}.")
        for file in self.weight_files():
            with opened(file) as weights:
                for name in (each for each in weights.offset_keys() if each.endswith(wanted)):
                    return float(
                        np.square(weights.get_tensor(name), dtype=np.float32).mean() ** 0.5
                    )
        raise UserError(f"model.name: {self.name} has no weight {wanted}. Save the model again.")

    def check_weights(self) -> None:
        """Downloads the weights if necessary, and checks that their headers can be read."""
        self.has_head("")

    def weight_files(self) -> list[Path]:
        """Returns the model's safetensors files, and downloads them if necessary."""
        head = [path] if (path := self.own_file(DISCRIMINATOR_FILE)) else []
        forms = "model.safetensors", "pytorch_model.bin"
        if file := model_file(self.name, *(x + end for x in forms for end in ("", ".index.json"))):
            convert = Path if file.name.startswith(forms[0]) else as_safetensors
            if file.suffix != ".json":
                return [convert(file), *head]
            names = sorted(set(_json(file).get("weight_map", {}).values()))
            if missing := [name for name in names if not self.file(name)]:
                raise UserError(f"model.name: {self.name} lacks {missing[0]}. Copy it again.")
            return [convert(path) for name in names if (path := self.file(name))] + head
        raise UserError(
            f"model.name: {self.name} has no model.safetensors or pytorch_model.bin. Load it in "
            "transformers, and write it to a folder with save_pretrained."
        )

    def other_weight_files(self) -> list[str]:
        """Returns the names of a folder's safetensors files that hold heads we do not know."""
        names = (file.name for file in Path(self.name).glob("[!.]*.safetensors"))
        return sorted(n for n in names if n != DISCRIMINATOR_FILE and not n.startswith("model"))

    def file(self, name: str) -> Path | None:
        return model_file(self.name, name)

    def own_file(self, name: str) -> Path | None:
        """Returns a file that only our exports have. The hub is not asked about other models."""
        may_have = hasattr(self.config, "kgplm_format_version") or Path(self.name).is_dir()
        return self.file(name) if may_have else None


def _require_type(name: str, model_type: str, kind: str | None) -> None:
    types = [each for each, family in by_model_type().items() if kind in (None, family.kind)]
    if model_type not in types:
        need = f", and this needs a {KIND_NAMES[kind]}" if kind else ""
        raise UserError(
            f"model.name: {name} is a {model_type} model{need}. "
            f"Use one of these types: {', '.join(types)}."
        )


def _json(file: Path) -> dict[str, Any]:
    try:
        content = json.loads(file.read_bytes())
    except ValueError as error:
        raise UserError(
            f"{file} is cut short or damaged ({error}). Copy or download it again."
        ) from error
    return content if isinstance(content, dict) else {}


def _checksum(file: Path) -> int:
    """Reads every byte, since an edit may change a single weight. CRC-32 is fast on any CPU."""
    checksum = 0
    with file.open("rb") as content:
        while block := content.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum


@contextlib.contextmanager
def opened(file: Path) -> Iterator[Any]:
    try:
        with safetensors.safe_open(file, "numpy") as weights:
            yield weights
    except safetensors.SafetensorError as error:
        raise UserError(f"{file} is damaged ({error}). Copy or download it again.") from error
