"""Finds a whole answer without knowing its length.

The candidates are the names of the model's lesson, and its own best words. A taught model scores
every name in one pass, as the tokens and the end mark that would fill a fixed number of masks. Any
other model needs a pass for each length. A name's score is the geometric mean over its tokens.
"""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import regex
from jaxtyping import Float
from rich.text import Text

from data_prep.common import progress
from data_prep.matching.stop_words import stop_words
from kgplm_jax.asking.names import MASKS, Names, end_token
from kgplm_jax.asking.questions import Question, plain
from kgplm_jax.facts.fact import MASK
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.inference import batching, fill_mask, log_probabilities, masked_texts
from kgplm_jax.models.heads import KgPLM
from kgplm_jax.reporting.display import Shown, literal

SURE = 0.5
_OTHERS, _CANDIDATES, _AT_ONCE = 4, 30, 256
_OWN_LENGTHS = 1, 2, 3  # of the model's own answers, in tokens
# Lowers the probability of the model's own words, so that only a sure one beats the lesson's names.
# If a question has only names that the lesson lacks, it is the other way round.
_POWER = 3
_CAPITALIZED = regex.compile(r"\b\p{Lu}\w+")

LogProbabilities = Float[np.ndarray, "masks vocabulary"]


@dataclasses.dataclass(frozen=True, repr=False)
class Answer(Shown):
    text: str
    probability: float
    others: list[tuple[str, float]]  # the next best, with their probabilities

    @property
    def sure(self) -> bool:
        return self.probability >= SURE

    def __rich__(self) -> Text:
        doubt = "" if self.sure else ", not sure; or " + ", ".join(x for x, _ in self.others)
        return literal(self.text, "bold") + literal(f" ({self.probability:.0%}{doubt})", "dim")


class Asker:
    def __init__(self, source: Pretrained, names: Names) -> None:
        self.source, self.masks = source, names.masks
        ids = masked_texts.token_ids(source.tokenizer, (f" {each}" for each in names.names))
        self._names = [name[1:] for name in ids if ids[name]]
        self._words = set(regex.findall(r"\w+", " ".join(self._names).lower()))
        width, end = self.masks or MASKS, [end_token(source.tokenizer)] * bool(self.masks)
        rows = [[*own, *end, *[-1] * width][:width] for own in ids.values() if own]
        self._table = np.array(rows, int).reshape(-1, width)
        self._sizes = (self._table >= 0).sum(1)
        self._passes = np.full_like(self._sizes, self.masks) if self.masks else self._sizes
        self._lengths = sorted({*_OWN_LENGTHS[: 1 if self.masks else None], *self._passes.tolist()})

    def answers(
        self, model: KgPLM, asked: Sequence[Question], caption: str | None = None
    ) -> list[Answer]:
        model, found = batching.in_float32(model), list[Answer]()
        with progress.showing(caption, len(asked)) as show:
            for start in range(0, len(asked), _AT_ONCE):
                part = asked[start : start + _AT_ONCE]
                gaps = ((f" {x.gap[0]}", (0,) * n, x.gap[1]) for x in part for n in self._lengths)
                texts = masked_texts.with_masks(self.source.tokenizer, gaps)
                states = fill_mask.at_masks(model, dict.fromkeys(texts))
                passes = log_probabilities.of_all_tokens(model, [states[x] for x in texts])
                for question in part:
                    found.append(self._best(question, itertools.islice(passes, len(self._lengths))))
                show(len(found))
        return found

    def _best(self, question: Question, passes: Iterator[LogProbabilities]) -> Answer:
        """What the question itself says is no answer, unless there is no other."""
        capitals = {x.lower() for x in _CAPITALIZED.findall(question.text.replace(MASK, " "))}
        capitals -= stop_words("en")
        is_outside = not self._names or (capitals and capitals.isdisjoint(self._words))
        powers = (_POWER, 1) if is_outside else (1, _POWER)
        scored = sorted(
            (power * score, text)
            for each in passes
            for power, found in zip(powers, (self._listed(each), self._own(each)), strict=True)
            for score, text in found
        )
        said, best = f" {plain(question.text)} ", dict[str, tuple[str, float]]()
        for score, text in reversed(scored):
            best.setdefault(plain(text), (text, float(np.exp(score))))
        new = [each for key, each in best.items() if key and f" {key} " not in said]
        (text, probability), *others = new or list(best.values()) or [("", 0.0)]
        return Answer(text, probability, others[:_OTHERS])

    def _listed(self, found: LogProbabilities) -> Iterator[tuple[float, str]]:
        length = len(found)
        numbers = np.flatnonzero(self._passes == length)
        ids = self._table[numbers, :length]
        scores = np.where(ids >= 0, found[np.arange(length), ids], 0).sum(1)
        scores /= self._sizes[numbers]
        for n in np.argsort(-scores)[:_CANDIDATES]:
            yield float(scores[n]), self._names[numbers[n]]

    def _own(self, found: LogProbabilities) -> Iterator[tuple[float, str]]:
        """Yields the best words for one mask, or the best token at each of several."""
        if len(found) not in _OWN_LENGTHS:
            return
        found = np.where(self.source.is_ordinary, found, -np.inf)
        best = np.argpartition(-found[0], _CANDIDATES)[:_CANDIDATES, None]
        for ids in best if len(found) == 1 else [found.argmax(1)]:
            words = self.source.tokenizer.decode(ids).split()
            ends = words[:1] + words[-1:]
            if ends and all(x[0].isalnum() and x not in stop_words("en") for x in ends):
                yield float(found[np.arange(len(ids)), ids].sum()), " ".join(words)
