"""Has a decoder write its answers, greedily.

A plain question goes through the chat template, if there is one. A cloze sentence is continued up
to its mask. If most of it comes after the mask, it is put as a question.
"""

import functools
import math
import re
from collections.abc import Sequence
from typing import Any

from data_prep.documents import sentences
from kgplm_jax.asking import names
from kgplm_jax.asking.answer import Answer
from kgplm_jax.asking.questions import Question
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import prompts
from kgplm_jax.inference.generation import Continuation, Generator
from kgplm_jax.inference.masked_texts import TokenIds
from kgplm_jax.inference.prompts import Decoding


class GeneratedAnswers:
    def __init__(self, source: Pretrained, generator: Generator) -> None:
        self._tokenizer, self._generator = source.tokenizer, generator
        self._ends = (*prompts.stop_tokens(source), names.end_of_answer(source))
        self._decoding = Decoding(self._ends, prompts.repetition_penalty(source))

    def answers(self, asked: Sequence[Question]) -> list[Answer]:
        """Generation stops at the end of a line. After an empty one, it is done again without."""
        stops = (*self._ends, *_ends_of_lines(self._tokenizer))
        found = self._written(asked, self._decoding._replace(stops=stops))
        empty = [number for number, each in enumerate(found) if not each.text]
        again = self._written([asked[number] for number in empty], self._decoding)
        for number, answer in zip(empty, again, strict=True):
            found[number] = answer
        return found

    def _written(self, asked: Sequence[Question], decoding: Decoding) -> list[Answer]:
        found = self._generator.continuations([*map(self._prompt, asked)], names.LONGEST, decoding)
        return list(map(self._answer, asked, found))

    def _prompt(self, question: Question) -> TokenIds:
        if message := question.as_message:
            return prompts.of_messages(self._tokenizer, [message])[0]
        return prompts.of_texts(self._tokenizer, [question.gap[0].rstrip()])[0]

    def _answer(self, question: Question, found: Continuation) -> Answer:
        """The answer is the first line. That of a cloze sentence ends where its text goes on."""
        tokens = [each for each in found.tokens if each not in self._ends]
        text = self._tokenizer.decode(tokens, skip_special_tokens=True).strip().partition("\n")[0]
        count = len(found.tokens)
        if not question.as_message:
            text = _within_gap(text, question.gap[1])
            count = len(self._tokenizer.tokenize(f" {text}"))
        return Answer(text, math.exp(sum(found.log_probabilities[:count])) * bool(text), [])


def _within_gap(text: str, after: str) -> str:
    """Cuts `text` after its first sentence, or earlier where it has the words `after` the gap."""
    for start, end in sentences.bounds(text, "en")[:1]:
        text = text[start:end].removesuffix(".")
    marks = [rf"\b{x}\b" if x.isalnum() else re.escape(x) for x in re.findall(r"\w+|\S", after)]
    for count in (2, 1) if after.strip(" .") else ():
        if found := re.search(r"\s*".join(marks[:count]) + r"(?!\d)", text):
            return text[: found.start()].strip()
    return text


@functools.lru_cache(4)
def _ends_of_lines(tokenizer: Any) -> list[int]:
    texts = tokenizer.backend_tokenizer.decode_batch([[n] for n in range(len(tokenizer))])
    return [number for number, text in enumerate(texts) if "\n" in text]
