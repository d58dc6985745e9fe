"""The names of a lesson, among which `ask` chooses. Its run keeps them, and not its export."""

from pathlib import Path
from typing import Any

import msgspec

from data_prep.common.errors import UserError
from data_prep.common.tokenizer import for_plain_text
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference.prompts import stop_tokens
from kgplm_jax.workdir import taught

FILE = "kgplm_names.json"
MASKS = 7  # for an answer of open length. It fills the first ones, and then comes the end token.
LONGEST = 32  # tokens of such an answer
MOST = 100_000


class Names(msgspec.Struct, frozen=True):
    names: list[str] = []
    masks: int = 0  # 0: the model was not taught answers of open length


def was_taught(source: Pretrained) -> bool:
    return bool(source.task_settings("masked_lm") or source.own_file(FILE))


def find(source: Pretrained, name: str) -> Path | None:
    """Returns a file of the model's lesson, from its run. An older export holds its own."""
    run = taught.run_of(source.name)
    if not source.task_settings("masked_lm"):
        return source.own_file(name)
    return run / name if run and (run / name).is_file() else None


def read(source: Pretrained) -> Names:
    """Away from its run, a model has no names, and only knows how it was asked."""
    if not (file := find(source, FILE)):
        return Names([], (source.task_settings("masked_lm") or {}).get("masks", 0))
    try:
        return msgspec.json.decode(file.read_bytes(), type=Names)
    except ValueError as error:
        raise UserError(f"{file} is damaged ({error}). Restore it, or delete it.") from error


def end_of_answer(source: Pretrained) -> int:
    """The token with which a decoder is taught to stop."""
    own, stops = source.tokenizer.eos_token_id, stop_tokens(source)
    if own is None and not stops:
        return end_token(source.tokenizer)
    return own if own in stops or not stops else stops[0]


def end_token(tokenizer: Any) -> int:
    """A semicolon, which every model knows. A full stop would make 3 the start of 3.5."""
    return for_plain_text(tokenizer).encode("a;", add_special_tokens=False).ids[-1]
