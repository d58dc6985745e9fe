"""Recalls a whole answer from a model's weights, without knowing its length.

With the names of a lesson, the candidates are those and the model's own best words. A taught model
scores every name in one pass, as the tokens and the end mark that would fill a fixed number of
masks. Any other model needs a pass for each length. A name's score is the mean log-probability of
its tokens, plus its closeness if the model has name vectors. Without names, `search` finds answers.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import regex
from jaxtyping import Float

from data_prep.facts.fact import MASK
from data_prep.matching.stop_words import stop_words
from kgplm_jax.asking import names, search
from kgplm_jax.asking.answer import Answer
from kgplm_jax.asking.names import MASKS, Names, end_token
from kgplm_jax.asking.questions import Question, plain
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import batching, fill_mask, log_probabilities, masked_texts
from kgplm_jax.models.heads import KgPLM

_CANDIDATES, _AT_ONCE = 30, 256
_CLOSENESS_WEIGHT = 15
# Lowers the probability of the model's own words, so that only a sure one beats the lesson's names.
# If a question has only names that the lesson lacks, it is the other way round.
_POWER, _SHARE = 3, 0.5
_CAPITALIZED = regex.compile(r"\b\p{Lu}\w+")

LogProbabilities = Float[np.ndarray, "masks vocabulary"]


class Candidate(NamedTuple):
    text: str
    probability: float


class Recalled(NamedTuple):
    candidates: list[Candidate]  # the best first
    names: list[tuple[str, float]]  # the lesson's best names, with their scores


class Memory:
    def __init__(self, source: Pretrained, model: KgPLM, lesson: Names) -> None:
        self.source, self.model = source, batching.in_float32(model)
        self.names, self.masks = lesson.names, lesson.masks
        ids = masked_texts.token_ids(source.tokenizer, (f" {each}" for each in self.names))
        self._words = set(regex.findall(r"\w+", " ".join(self.names).lower()))
        width, end = self.masks or MASKS, [end_token(source.tokenizer)] * bool(self.masks)
        spelt = (ids[f" {each}"] for each in self.names)
        rows = [[*own, *end * bool(own), *[-1] * width][:width] for own in spelt]
        self._table = np.array(rows, int).reshape(-1, width)
        self._sizes = (self._table >= 0).sum(1)  # 0 if the tokenizer drops all of a name
        self._passes = (self._sizes > 0) * self.masks if self.masks else self._sizes
        self._lengths = sorted({1, *self._passes.tolist()} - {0})

    @classmethod
    def of_export(cls, source: Pretrained, model: KgPLM) -> "Memory":
        return cls(source, model, names.read(source))

    def answers(self, asked: Sequence[Question]) -> list[Answer]:
        found = (each.candidates for each in self.recall(asked))
        return [Answer(*best, list(others[:4])) for best, *others in found]

    def recall(self, asked: Sequence[Question]) -> Iterator[Recalled]:
        for start in range(0, len(asked), _AT_ONCE):
            part = asked[start : start + _AT_ONCE]
            gaps = [x.gap for x in part]
            if not self.names:
                found = search.search(self.source, self.model, gaps, self.masks)
                yield from (
                    Recalled(_best(x, _are_words(own)), [])
                    for x, own in zip(part, found, strict=True)
                )
                continue
            by_length = [states_at(self.source, self.model, gaps, n) for n in self._lengths]
            states = [own for question in zip(*by_length, strict=True) for own in question]
            tables = log_probabilities.of_all_tokens(self.model, states)
            for question, last in zip(part, by_length[-1], strict=True):
                passes = list(itertools.islice(tables, len(self._lengths)))
                yield self._ranked(question, passes, last.mean(0))

    def _ranked(
        self, question: Question, passes: list[LogProbabilities], state: np.ndarray
    ) -> Recalled:
        capitals = {x.lower() for x in _CAPITALIZED.findall(question.text.replace(MASK, " "))}
        capitals -= stop_words("en")
        is_in_lesson = not (capitals and capitals.isdisjoint(self._words))
        listed = self._listed(passes, state)
        listed = [each for each in listed if _is_new(each[0], question)] or listed
        scores = np.array([score for _, score in listed])
        chances = np.exp(scores)
        found = [
            (text, chance if is_in_lesson else _lowered(chance))
            for (text, _), chance in zip(listed, chances.tolist(), strict=True)
        ]
        for text, chance in self._own(passes[0][0]):
            found.append((text, _lowered(chance) if is_in_lesson else chance))
        return Recalled(_best(question, found), listed)

    def _listed(self, passes: list[LogProbabilities], state: np.ndarray) -> list[tuple[str, float]]:
        scores = np.full(len(self.names), -np.inf)
        for table in passes:
            numbers = np.flatnonzero(self._passes == len(table))
            ids = self._table[numbers, : len(table)]
            sums = np.where(ids >= 0, table[np.arange(len(table)), ids], 0).sum(1)
            scores[numbers] = sums / self._sizes[numbers]
        best = np.argsort(-scores, kind="stable")[:_CANDIDATES]
        return [(self.names[n], float(scores[n])) for n in best if scores[n] > -np.inf]

    def _own(self, found: Float[np.ndarray, " vocabulary"]) -> list[tuple[str, float]]:
        """Returns the best words for one mask."""
        found = np.where(self.source.is_ordinary, found, -np.inf)
        best = np.argpartition(-found, _CANDIDATES)[:_CANDIDATES].tolist()
        return _are_words(
            (self.source.tokenizer.decode([n]), float(np.exp(found[n]))) for n in best
        )


def _are_words(found: Iterable[tuple[str, float]]) -> list[tuple[str, float]]:
    """Keeps the texts that start with a letter or a digit, and end with no stop word."""
    split = ((text.split(), chance) for text, chance in found)
    return [
        (" ".join(words), chance)
        for words, chance in split
        if words and words[0][0].isalnum() and words[-1] not in stop_words("en")
    ]


def _is_new(text: str, question: Question) -> bool:
    return bool(key := plain(text)) and f" {key} " not in f" {plain(question.text)} "


def _best(question: Question, found: Iterable[tuple[str, float]]) -> list[Candidate]:
    """What the question itself says is no answer, unless there is no other."""
    best: dict[str, Candidate] = {}
    for text, chance in sorted(found, key=lambda each: -each[1]):
        best.setdefault(plain(text), Candidate(text, chance))
    new = [each for each in best.values() if _is_new(each.text, question)]
    return new or list(best.values()) or [Candidate("", 0.0)]


def states_at(
    source: Pretrained, model: KgPLM, gaps: Sequence[tuple[str, str]], masks: int
) -> list[Float[np.ndarray, "masks width"]]:
    """Returns the last hidden states at `masks` masks between each pair of texts."""
    filled = ((f" {before}", (0,) * masks, after) for before, after in gaps)
    texts = masked_texts.with_masks(source.tokenizer, filled)
    states = fill_mask.at_masks(model, dict.fromkeys(texts))
    return [states[each].astype(np.float32) for each in texts]


def _lowered(probability: float) -> float:
    return _SHARE * probability**_POWER
