"""The names that a taught model chooses among. Its export holds them, and no other text."""

from typing import Any

import msgspec

from data_prep.common.errors import UserError
from data_prep.common.tokenizer import for_plain_text
from kgplm_jax.huggingface.pretrained import Pretrained

FILE = "kgplm_names.json"
MASKS = 7  # for an answer of open length. It fills the first ones, and then comes the end token.
MOST = 100_000


class Names(msgspec.Struct, frozen=True):
    names: list[str] = []
    masks: int = 0  # 0: the model was not taught answers of open length


def read(source: Pretrained) -> Names:
    if not (file := source.own_file(FILE)):
        return Names()
    try:
        return msgspec.json.decode(file.read_bytes(), type=Names)
    except ValueError as error:
        raise UserError(f"{file} is damaged ({error}). Restore it, or delete it.") from error


def end_token(tokenizer: Any) -> int:
    """A semicolon, which every model knows. A full stop would make 3 the start of 3.5."""
    return for_plain_text(tokenizer).encode("a;", add_special_tokens=False).ids[-1]
