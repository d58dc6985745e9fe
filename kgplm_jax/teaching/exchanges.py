"""Turns a question and its answer into the tokens that a decoder would see when it is asked."""

import functools
from array import array
from collections.abc import Sequence

from kgplm_jax.asking import names
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import prompts
from kgplm_jax.teaching.examples import Encoded, Place


class Exchanges:
    def __init__(self, source: Pretrained) -> None:
        self.frame, self._end = prompts.frame(source.tokenizer), names.end_of_answer(source)
        self._tokenizer, self.short = source.tokenizer, prompts.short_frame(source.tokenizer)
        self._opening = functools.cache(self._first_in_message)
        self._start = len(prompts.of_texts(source.tokenizer, [""])[0])  # its special tokens

    def prompt(self, question: Sequence[int], is_whole: bool = False) -> list[int]:
        """`question` has the tokenizer's own special tokens."""
        front, back = self.frame if is_whole else self.short
        first, *rest = question[self._start :]
        return [*front, *self._opening(first), *rest, *back]

    def _first_in_message(self, token: int) -> Sequence[int]:
        """In a template, the first word may gain or lose the space before it."""
        if not (word := self._tokenizer.decode([token]).strip()).isalpha():
            return [token]
        (asked,) = prompts.of_messages(self._tokenizer, [word])
        return asked[len(self.frame.front) : len(asked) - len(self.frame.back)]

    def of(self, wording: Encoded, is_whole: bool) -> Encoded:
        """The wording's last span is the answer. It and the end token are the only places."""
        start, stop, span = wording.places[-1]
        prompt = self.prompt(wording.ids[:start], is_whole)
        ids = array("i", [*prompt, *wording.ids[start:stop], self._end])
        end = len(ids) - 1
        return Encoded(ids, [Place(len(prompt), end, span), Place(end, end + 1, span)])
