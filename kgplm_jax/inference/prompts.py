"""What a decoder reads before it answers, and how its tokens are chosen. Does not import JAX."""

import functools
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import jinja2

from data_prep.common.errors import UserError
from data_prep.common.plain_text import encodable
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference.masked_texts import TokenIds, shared_start, tokenize
from kgplm_jax.inference.statements import MAX_CHARACTERS_PER_TOKEN

_PLACEHOLDER = "\ue000"  # a character for private use, which no template has
# The keys of a generation config that change what `transformers` chooses even if it is greedy.
_UNSUPPORTED = re.compile(
    r"no_repeat_ngram_size|min_length|min_new_tokens|bad_words_ids|(begin_)?suppress_tokens"
    r"|sequence_bias|stop_strings|forced_[be]os_token_id|exponential_decay_length_penalty"
)


class Decoding(NamedTuple):
    stops: tuple[int, ...] = ()  # a text ends after any of these tokens
    repetition_penalty: float = 1.0
    temperature: float = 0.0  # 0: greedy
    top_k: int = 50
    top_p: float = 1.0
    seed: int = 0

    @classmethod
    def of(cls, source: Pretrained) -> "Decoding":
        """Returns what `generate(do_sample=False)` of `transformers` would use."""
        given = _generation_config(source)
        keys = [key for key, value in given.items() if value and _UNSUPPORTED.fullmatch(key)]
        for key in keys + ["num_beams"] * ((given.get("num_beams") or 1) > 1):
            raise UserError(
                f"The generation config of {source.name} sets {key}, which is not supported. "
                "Remove it from a copy of the model, or generate with transformers."
            )
        return cls(stop_tokens(source), repetition_penalty(source))

    def sampling(self, temperature: float, top_k: int, top_p: float, seed: int) -> "Decoding":
        if not (temperature >= 0 and top_k >= 1 and 0 < top_p <= 1 and 0 <= seed < 2**32):
            raise UserError(
                "Give a temperature from 0 on, a top_k from 1 on, a top_p above 0 and up to 1, and "
                "a seed from 0 to 2³² − 1."
            )
        return self._replace(temperature=temperature, top_k=int(top_k), top_p=top_p, seed=seed)


def _generation_config(source: Pretrained) -> dict[str, Any]:
    return source.generation_config or vars(source.config)


def repetition_penalty(source: Pretrained) -> float:
    return _generation_config(source).get("repetition_penalty") or 1.0


def stop_tokens(source: Pretrained) -> tuple[int, ...]:
    stops = _generation_config(source).get("eos_token_id")
    return tuple(stops if isinstance(stops, list) else [] if stops is None else [stops])


class Frame(NamedTuple):
    """The tokens around every message."""

    front: TokenIds
    back: TokenIds

    @property
    def size(self) -> int:
        return len(self.front) + len(self.back)


def checked(source: Pretrained, prompts: Any, chat: bool) -> list[TokenIds]:
    """Without `chat`, a prompt is read as `transformers` reads it, with any special tokens."""
    tokenizer, most, prompts = source.tokenizer, source.sizes.max_length, _listed(prompts)
    if not all(isinstance(each, str) for each in prompts):
        raise UserError("Give a text or a list of texts. For a user's message, add chat=True.")
    if chat and not tokenizer.chat_template:
        raise UserError(f"{source.name} has no chat template. Leave chat out.")
    cut = [encodable(each[: most * MAX_CHARACTERS_PER_TOKEN]) for each in prompts]
    if chat or not cut:
        found = of_messages(tokenizer, cut)
    else:
        found = list(map(tuple, tokenizer(cut, verbose=False)["input_ids"]))
    if not all(found):
        raise UserError("A prompt is empty. Give some text to continue.")
    if any(len(each) >= most for each in found):
        raise UserError(f"A prompt leaves no room in the model's {most:,} tokens. Shorten it.")
    return found


def _listed(prompts: Any) -> list[Any]:
    is_several = isinstance(prompts, Iterable) and not isinstance(prompts, str | Mapping)
    return list(prompts) if is_several else [prompts]


def of_messages(tokenizer: Any, messages: Sequence[str]) -> list[TokenIds]:
    """Puts each into the chat template as the user's turn, or without a template returns it.

    A message stays text: one that spells a special token cannot end its turn.
    """
    if not (tokenizer.chat_template and messages):
        return of_texts(tokenizer, messages)
    before, after = _around_message(tokenizer)
    whole = tokenizer(
        [before + x + after for x in messages], add_special_tokens=False, verbose=False
    )
    marks = [each.content for each in tokenizer.added_tokens_decoder.values() if each.special]
    return [
        _framed(tokenizer, text) if any(mark in text for mark in marks) else tuple(ids)
        for text, ids in zip(messages, whole["input_ids"], strict=True)
    ]


def of_texts(tokenizer: Any, texts: Sequence[str]) -> list[TokenIds]:
    return list(map(tuple, tokenize(tokenizer, list(texts), True)["input_ids"])) if texts else []


@functools.lru_cache(4)
def frame(tokenizer: Any) -> Frame:
    one, other = of_messages(tokenizer, ["a", "b"])
    front, back = (shared_start(one[::n], other[::n]) for n in (1, -1))
    return Frame(one[:front], one[len(one) - back :])


def short_frame(tokenizer: Any) -> Frame:
    """Leaves out the system prompt, which is often longer than a message, but no start token.

    The system's turn ends with the same special token as the user's.
    """
    front, back = whole = frame(tokenizer)
    if not (back and back[0] in tokenizer.added_tokens_decoder and back[0] in front[1:]):
        return whole
    turn = front[len(front) - front[::-1].index(back[0]) :]
    turn = tuple(itertools.dropwhile(lambda token: tokenizer.decode([token]).isspace(), turn))
    return Frame(turn if turn[:1] == front[:1] else front[:1] + turn, back)


def _framed(tokenizer: Any, text: str) -> TokenIds:
    front, back = frame(tokenizer)
    return (*front, *tokenize(tokenizer, [text])["input_ids"][0], *back)


@functools.lru_cache(4)
def _around_message(tokenizer: Any) -> tuple[str, str]:
    turn = {"role": "user", "content": _PLACEHOLDER}
    try:  # a model that could think first is asked to answer at once
        before, after = tokenizer.apply_chat_template(
            [turn], tokenize=False, add_generation_prompt=True, enable_thinking=False
        ).split(_PLACEHOLDER)
    except (jinja2.TemplateError, ValueError) as error:
        raise UserError(
            f"The chat template of {tokenizer.name_or_path} cannot show a user's message "
            f"({error}). Correct it, or remove it from a copy of the model."
        ) from error
    return before, after
