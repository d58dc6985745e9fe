"""Recalls a whole answer from a model's weights, without knowing its length.

`search` finds it, with any words. Beside its run, a model also has the lesson's names. If the
search finds none of those, the likeliest name is the answer: that with the highest mean
log-probability of its tokens. A taught model scores them all in one pass, as the tokens and the end
mark that would fill a fixed number of masks. Any other needs a pass for each length.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import regex
from jaxtyping import Float

from data_prep.facts.fact import MASK
from data_prep.matching.stop_words import stop_words
from kgplm_jax.asking import names, search
from kgplm_jax.asking.answer import Answer
from kgplm_jax.asking.generated import GeneratedAnswers
from kgplm_jax.asking.names import MASKS, Names, end_token
from kgplm_jax.asking.questions import Question, plain
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import batching, fill_mask, log_probabilities, masked_texts
from kgplm_jax.inference.generation import Generator
from kgplm_jax.models.heads import KgPLM

_CANDIDATES, _OTHERS, _AT_ONCE = 30, 4, 256
_CAPITALIZED = regex.compile(r"\b\p{Lu}\w+")

Found = list[tuple[str, float]]  # texts with their probabilities


class Memory:
    def __init__(self, source: Pretrained, model: KgPLM, lesson: Names) -> None:
        self.source, self.model = source, batching.in_float32(model)
        self.names, self.masks = lesson.names, lesson.masks
        ids = masked_texts.token_ids(source.tokenizer, (f" {each}" for each in self.names))
        self._known = set(map(plain, self.names))
        self._words = set(regex.findall(r"\w+", " ".join(self.names).lower()))
        width, end = self.masks or MASKS, [end_token(source.tokenizer)] * bool(self.masks)
        spelt = (ids[f" {each}"] for each in self.names)
        rows = [[*own, *end * bool(own), *[-1] * width][:width] for own in spelt]
        self._table = np.array(rows, int).reshape(-1, width)
        self._sizes = (self._table >= 0).sum(1)  # 0 if the tokenizer drops all of a name
        self._passes = (self._sizes > 0) * self.masks if self.masks else self._sizes
        self._lengths = sorted(set(self._passes.tolist()) - {0})

    def answers(self, asked: Sequence[Question]) -> list[Answer]:
        parts = (asked[start : start + _AT_ONCE] for start in range(0, len(asked), _AT_ONCE))
        with batching.for_texts(len(asked)):
            return [each for part in parts for each in self._answers(part)]

    def _answers(self, asked: Sequence[Question]) -> list[Answer]:
        found = search.search(self.source, self.model, [x.gap for x in asked], self.masks)
        answers = list(map(_best, asked, map(_are_words, found)))
        unlisted = [n for n, each in enumerate(answers) if self._needs_a_name(asked[n], each)]
        for n, listed in zip(unlisted, self._listed([asked[n] for n in unlisted]), strict=True):
            answers[n] = _best(asked[n], listed)
        return answers

    def _needs_a_name(self, question: Question, answer: Answer) -> bool:
        """A question that has only names which the lesson lacks is about something else."""
        capitals = {x.lower() for x in _CAPITALIZED.findall(question.text.replace(MASK, " "))}
        capitals -= stop_words("en")
        is_on_lesson = self._lengths and not (capitals and capitals.isdisjoint(self._words))
        return bool(is_on_lesson) and plain(answer.text) not in self._known

    def _listed(self, asked: Sequence[Question]) -> Iterator[Found]:
        if not asked:
            return
        by_length = [self._states(asked, masks) for masks in self._lengths]
        states = [own for question in zip(*by_length, strict=True) for own in question]
        tables = log_probabilities.of_all_tokens(self.model, states)
        for _ in asked:
            scores = np.full(len(self.names), -np.inf)
            for table in itertools.islice(tables, len(self._lengths)):
                numbers = np.flatnonzero(self._passes == len(table))
                ids = self._table[numbers, : len(table)]
                sums = np.where(ids >= 0, table[np.arange(len(table)), ids], 0).sum(1)
                scores[numbers] = sums / self._sizes[numbers]
            best = np.argsort(-scores, kind="stable")[:_CANDIDATES]
            yield [(self.names[n], float(np.exp(scores[n]))) for n in best if scores[n] > -np.inf]

    def _states(self, asked: Sequence[Question], masks: int) -> list[Float[np.ndarray, "masks _"]]:
        filled = ((f" {x.gap[0]}", (0,) * masks, x.gap[1]) for x in asked)
        texts = masked_texts.with_masks(self.source.tokenizer, filled)
        states = fill_mask.at_masks(self.model, dict.fromkeys(texts))
        return [states[each].astype(np.float32) for each in texts]


def of(source: Pretrained, model: Any, lesson: Names | None = None) -> Memory | GeneratedAnswers:
    """Returns what answers from the weights, by default with the names of the model's own run."""
    if source.is_decoder:
        return GeneratedAnswers(source, Generator(model))
    return Memory(source, model, lesson or names.read(source))


def _are_words(found: Iterable[tuple[str, float]]) -> Found:
    """Keeps the texts that have a letter or a digit at their start, and end with no stop word."""
    split = ((text.split(), chance) for text, chance in found)
    return [
        (" ".join(words), chance)
        for words, chance in split
        if words and any(map(str.isalnum, words[0][:2])) and words[-1] not in stop_words("en")
    ]


def _best(question: Question, found: Found) -> Answer:
    """What the question itself says is no answer, unless there is no other."""
    distinct: dict[str, tuple[str, float]] = {}
    for text, chance in sorted(found, key=lambda each: -each[1]):
        distinct.setdefault(plain(text), (text, chance))
    new = [each for each in distinct.values() if question.lacks(each[0])]
    best, *others = new or list(distinct.values()) or [("", 0.0)]
    return Answer(*best, others[:_OTHERS])
