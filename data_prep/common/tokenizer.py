"""Loads a tokenizer, and computes a fingerprint to compare tokenizers."""

from __future__ import annotations

import copy
import functools
import hashlib
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from data_prep.common.errors import UserError, require_utf8
from data_prep.common.hub import REVISIONS, HubError, model_file

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

_CLASSES = {
    "roberta": "RobertaTokenizer",
    "bert": "BertTokenizer",
    "distilbert": "DistilBertTokenizer",
    "modernbert": "PreTrainedTokenizerFast",
    "openai-gpt": "OpenAIGPTTokenizer",
    "gpt2": "GPT2Tokenizer",
    "qwen2": "Qwen2Tokenizer",
}
_GENERAL_CLASSES = "PreTrainedTokenizer", "TokenizersBackend"  # tokenizer.json says everything
_PLAIN_MARKS = {"“”„‟«»": '"', "‘’‚‛´": "'", "‐‑‒–—―−": "-", "…": "..."}


def load(name: str) -> PreTrainedTokenizerBase:
    """Loads the tokenizer of a hub name or a folder. Remote code is never run."""
    name = str(name)
    require_utf8(name, "tokenizer")
    folder = Path(name).expanduser()
    if not folder.is_dir() and (folder.exists() or not name or name.startswith(("/", ".", "~"))):
        raise UserError(f"tokenizer {name!r} is not a folder; give a model's folder or a hub name")

    source = str(folder) if folder.is_dir() else name
    try:
        tokenizer = _tokenizer_class(source).from_pretrained(
            source, trust_remote_code=False, revision=REVISIONS.get(source)
        )
    except HubError:
        raise
    except Exception as error:  # The hub, JSON and Rust code raise unrelated exception types.
        cause = str(error).strip().partition("\n")[0][:160]
        raise UserError(
            f"cannot load the tokenizer {name!r} ({cause}); check the name and the network, "
            "or give a folder written by save_pretrained"
        ) from error
    # From a config.json alone, transformers makes a tokenizer of special tokens and nothing else.
    has_words = len(tokenizer) > len(tokenizer.all_special_ids)
    if not has_words or not hasattr(tokenizer, "backend_tokenizer"):
        raise UserError(
            f"{name} has no usable tokenizer files; add tokenizer.json with save_pretrained"
        )
    if type(tokenizer.backend_tokenizer.model).__name__ == "BPE":
        # `transformers` ignores this for a BPE, with a warning. ModernBERT's files set it.
        tokenizer.clean_up_tokenization_spaces = False
    if type(tokenizer).__name__ == _CLASSES["openai-gpt"]:
        _straighten_punctuation(tokenizer.backend_tokenizer)
    return tokenizer


@functools.lru_cache(4)  # copying takes longer than a model needs for a sentence
def for_plain_text(tokenizer: PreTrainedTokenizerBase) -> Any:
    """Returns a copy of the Rust tokenizer, changed by `set_plain_text`. Callers share it."""
    return set_plain_text(copy.deepcopy(tokenizer.backend_tokenizer))


def set_plain_text(backend: Any) -> Any:
    """Makes a Rust tokenizer read `<s>` as text, and neither truncate nor pad.

    A byte-level token's offsets then leave out its leading space. RoBERTa's do so anyway, but not
    ModernBERT's.
    """
    from tokenizers import decoders, processors

    backend.no_truncation()
    backend.no_padding()
    backend.encode_special_tokens = True
    if isinstance(backend.decoder, decoders.ByteLevel):
        offsets = backend.encode("a b", add_special_tokens=False).offsets
        if any(start == 1 < end for start, end in offsets):
            trim = processors.ByteLevel(add_prefix_space=False, trim_offsets=True)
            steps = [trim, backend.post_processor] if backend.post_processor else [trim]
            backend.post_processor = processors.Sequence(steps)
    return backend


def _straighten_punctuation(backend: Any) -> None:
    """Replaces curly quotes and dashes, which GPT has no tokens for: its text was cleaned."""
    from tokenizers import Regex, normalizers

    steps = [normalizers.Replace(Regex(f"[{marks}]"), to) for marks, to in _PLAIN_MARKS.items()]
    backend.normalizer = normalizers.Sequence([*steps, backend.normalizer])


def _tokenizer_class(source: str) -> Any:
    """Avoids AutoTokenizer for known models, because it imports PyTorch if that is installed."""
    import transformers

    def setting(file: str, key: str) -> str:
        path = model_file(source, file)
        return (path and json.loads(path.read_bytes()).get(key)) or ""

    name = setting("tokenizer_config.json", "tokenizer_class").removesuffix("Fast")
    name = name or _CLASSES.get(setting("config.json", "model_type"), "")
    name = _CLASSES["modernbert"] if name in _GENERAL_CLASSES else name
    return getattr(transformers, name if name in _CLASSES.values() else "AutoTokenizer")


def fingerprint(tokenizer: PreTrainedTokenizerBase) -> str:
    """Hashes the vocabulary and the merges. The name, files and settings do not affect it."""
    return _fingerprint(tokenizer, len(tokenizer))


@functools.lru_cache(4)
def _fingerprint(tokenizer: PreTrainedTokenizerBase, size: int) -> str:
    """`size` is in the cache's key, since tokens can be added."""
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"].get("merges", [])
    content = json.dumps([sorted(tokenizer.get_vocab().items()), merges])
    return hashlib.sha256(content.encode()).hexdigest()


def pair_frame(tokenizer: PreTrainedTokenizerBase) -> tuple[list[int], list[int], list[int], int]:
    """Returns the special tokens before, between and after two texts, and the second's type id."""
    pair = for_plain_text(tokenizer).encode("a", "b")
    first, second, ids = pair.sequence_ids.index(0), pair.sequence_ids.index(1), pair.ids
    return ids[:first], ids[first + 1 : second], ids[second + 1 :], pair.type_ids[second]
