"""Has a decoder write its answers, greedily.

A question goes through the chat template, if there is one. A cloze sentence is both put as a
question and continued up to its mask, and the likelier answer counts: a model that was taught
questions knows its facts as replies, and one that was taught sentences as continuations.
"""

import functools
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from data_prep.documents import sentences
from kgplm_jax.asking import names
from kgplm_jax.asking.answer import Answer
from kgplm_jax.asking.questions import Question
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import prompts
from kgplm_jax.inference.generation import Continuation, Generator
from kgplm_jax.inference.masked_texts import TokenIds
from kgplm_jax.inference.prompts import Decoding


class _Way(NamedTuple):
    """One way to put a question."""

    prompt: TokenIds
    after: str | None  # the text after the gap, if the prompt is a sentence up to there


class GeneratedAnswers:
    def __init__(self, source: Pretrained, generator: Generator) -> None:
        self._tokenizer, self._generator = source.tokenizer, generator
        self._ends = (*prompts.stop_tokens(source), names.end_of_answer(source))
        self._decoding = Decoding(self._ends, prompts.repetition_penalty(source))

    def answers(self, asked: Sequence[Question]) -> list[Answer]:
        ways_of = {each: self._ways(each) for each in asked}
        ways = [way for own in ways_of.values() for way in own]
        stops = (*self._ends, *_ends_of_lines(self._tokenizer))
        found = self._written(ways, self._decoding._replace(stops=stops))
        # An answer may come after an empty line.
        found |= self._written([way for way in ways if not found[way].text], self._decoding)
        return [_best(each, [found[way] for way in ways_of[each]]) for each in asked]

    def _ways(self, question: Question) -> list[_Way]:
        ways = [_Way(prompts.of_messages(self._tokenizer, [question.as_message])[0], None)]
        if question.can_be_continued:
            before, after = question.gap
            ways.append(_Way(prompts.of_texts(self._tokenizer, [before.rstrip()])[0], after))
        return ways

    def _written(self, ways: Sequence[_Way], decoding: Decoding) -> dict[_Way, Answer]:
        found = self._generator.continuations([x.prompt for x in ways], names.LONGEST, decoding)
        return {way: self._answer(x, way.after) for way, x in zip(ways, found, strict=True)}

    def _answer(self, found: Continuation, after: str | None) -> Answer:
        """The answer is the first line. That in a gap ends where the text `after` it goes on."""
        tokens = [each for each in found.tokens if each not in self._ends]
        text = self._tokenizer.decode(tokens, skip_special_tokens=True).strip().partition("\n")[0]
        count = len(found.tokens)
        if after is not None:
            text = _within_gap(text, after)
            count = len(self._tokenizer.tokenize(f" {text}"))
        return Answer(text, math.exp(sum(found.log_probabilities[:count])) * bool(text), [])


def _best(question: Question, answers: Sequence[Answer]) -> Answer:
    return max(answers, key=lambda each: (question.lacks(each.text), each.probability))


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
