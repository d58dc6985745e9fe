"""Turns a question and its answer into the tokens that a decoder would see when it is asked."""

from array import array
from collections.abc import Sequence

from kgplm_jax.asking import names
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import prompts
from kgplm_jax.teaching.examples import Encoded, Place


class Exchanges:
    def __init__(self, source: Pretrained) -> None:
        self.frame, self._end = prompts.frame(source.tokenizer), names.end_of_answer(source)
        self._start = len(prompts.of_texts(source.tokenizer, [""])[0])  # its special tokens

    def prompt(self, question: Sequence[int], is_whole: bool = False) -> list[int]:
        """`question` has the tokenizer's own special tokens."""
        front, back = self.frame if is_whole else self.frame.short
        return [*front, *question[self._start :], *back]

    def of(self, wording: Encoded, is_whole: bool) -> Encoded:
        """The wording's last span is the answer. It and the end token are the only places."""
        start, stop, span = wording.places[-1]
        prompt = self.prompt(wording.ids[:start], is_whole)
        ids = array("i", [*prompt, *wording.ids[start:stop], self._end])
        end = len(ids) - 1
        return Encoded(ids, [Place(len(prompt), end, span), Place(end, end + 1, span)])
