"""Answers from memory alone, or joins memory with what a reader finds in the documents."""

import dataclasses
import functools
import hashlib
import json
import math
import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.text import Text

from data_prep.common import cache, progress
from data_prep.common.files import write_json
from data_prep.facts.fact import MASK, split_at_gaps
from kgplm_jax.asking import calibration
from kgplm_jax.asking.index import Index, Passage, Source
from kgplm_jax.asking.memory import Candidate, Memory, Recalled
from kgplm_jax.asking.questions import Question, plain
from kgplm_jax.asking.reader import Read, Reader
from kgplm_jax.reporting.display import Shown, literal

SURE = 0.5
_OTHERS, _PASSAGES, _AT_ONCE = 4, 3, 32
_AGREEMENT = 2.0  # an answer's weight grows by this times its probability in memory
_UNREAD = 0.02  # the weight of a certain memory that no passage bears out
_CALIBRATING = 40  # questions
_NEAR, _DROPPED = 8, 0.25  # words on each side of their gap, and the share of those that is lost
_PRIOR = (0.0, False), (0.2, False), (0.7, True), (1.0, True)


@dataclasses.dataclass(frozen=True, repr=False)
class Answer(Shown):
    text: str
    probability: float
    others: list[tuple[str, float]]  # the next best, with their probabilities
    source: Source | None = None

    @property
    def sure(self) -> bool:
        return self.probability >= SURE

    def __rich__(self) -> Text:
        others = "; or " + ", ".join(x for x, _ in self.others) if self.others else ""
        doubt = "" if self.sure else f", not sure{others}"
        line = literal(self.text, "bold") + literal(f" ({self.probability:.0%}{doubt})", "dim")
        if self.source:
            where = f" ({self.source.file})" * bool(self.source.file)
            line += Text("\n    ") + literal(self.source.sentence + where, "dim")
        return line


class Found(NamedTuple):
    text: str
    weight: float
    read: Read | None = None


class Asker:
    """`index` and `reader` are given together, or not at all."""

    def __init__(self, memory: Memory, index: Index | None = None, reader: Reader | None = None):
        self.memory, self.index, self.reader = memory, index, reader

    def answers(self, asked: Sequence[Question], caption: str | None = None) -> list[Answer]:
        found = list[Answer]()
        with progress.showing(caption, len(asked)) as show:
            for each in map(self._answer, self.find(asked)):
                found.append(each)
                show(len(found))
        return found

    def find(self, asked: Sequence[Question]) -> Iterator[list[Found]]:
        """Yields each question's answers, the best first."""
        recalled = self.memory.recall(asked)
        if not self.index:
            yield from ([Found(*each) for each in own.candidates] for own in recalled)
            return
        for start in range(0, len(asked), _AT_ONCE):
            part = asked[start : start + _AT_ONCE]
            memories = [next(recalled) for _ in part]
            reads = self._read(part, list(map(self._passages, part, memories)))
            yield from map(self._joined, part, memories, reads)

    def _passages(self, question: Question, recalled: Recalled) -> list[Passage]:
        """Memory leads to one more, which may share few words with the question."""
        assert self.index
        answer, chance = recalled.candidates[0]
        found = self.index.search(question.text, _PASSAGES)
        more = self.index.search(f"{question.text} {answer}", _PASSAGES) if chance >= SURE else []
        return list(dict.fromkeys(found + [x for x in more if answer in x.names][:1]))

    def _answer(self, found: list[Found]) -> Answer:
        best, *others = found[: 1 + _OTHERS]
        chance, rest = best.weight, 1.0  # from memory alone, the weights are probabilities
        if self.index:
            chance = calibration.chance(self._calibration, math.sqrt(best.weight))
            rest = min(chance, 1 - chance) / max(best.weight, sum(x.weight for x in others), 1e-30)
        rivals = [(x.text, rest * x.weight) for x in others]
        return Answer(best.text, chance, rivals, best.read and best.read.source)

    def _read(
        self, asked: Sequence[Question], passages: Sequence[list[Passage]]
    ) -> list[list[Read]]:
        assert self.reader
        pairs = [(x, each) for x, own in zip(asked, passages, strict=True) for each in own]
        reads = iter(self.reader.read(pairs))
        return [[each for _ in own for each in next(reads)] for own in passages]

    def _joined(self, question: Question, recalled: Recalled, reads: Sequence[Read]) -> list[Found]:
        """An answer's weight is the reader's probability, times the share of the question's words
        that its passage has. It weighs more if the model remembers it too.
        """
        assert self.index
        remembered = {plain(text): chance for text, chance in recalled.candidates}
        shares = {
            x: self.index.share_found(question.text, x.text) for x in {y.passage for y in reads}
        }
        found = [Found(text, _UNREAD * chance) for text, chance in recalled.candidates]
        for read in reads:
            weight = math.exp(read.log_probability) * shares[read.passage]
            agreement = 1 + _AGREEMENT * remembered.get(plain(read.text), 0)
            found.append(Found(read.text, weight * agreement, read))
        best: dict[str, Found] = {}
        for each in sorted(found, key=lambda each: -each.weight):
            first = best.setdefault(plain(each.text), each)
            best[plain(each.text)] = first._replace(read=first.read or each.read)
        return list(best.values())

    @functools.cached_property
    def _calibration(self) -> tuple[float, float]:
        """Asks for names of the documents, with their own passage and without. It is cached."""
        assert self.index and self.reader
        about = [self.index.fingerprint, self.reader.name, self.memory.names, _PRIOR, _AGREEMENT]
        about.append(self.memory.vectors and self.memory.vectors.calibration.tolist())
        file = (
            cache.folder()
            / "calibrations"
            / f"{hashlib.sha256(repr(about).encode()).hexdigest()}.json"
        )
        if not file.exists():
            progress.note("Calibrating the answers on these documents, once")
            drawn, outcomes = _own_questions(self.index), []
            asked = [question for question, _ in drawn]
            passages = [self.index.search(x.text, 1 + _PASSAGES) for x in asked]
            pairs = zip(drawn, self.memory.recall(asked), self._read(asked, passages), strict=True)
            for (question, own), recalled, reads in pairs:
                others = [each for each in reads if each.passage != own]
                # Without its passage a fact stands for one that was never taught.
                for each in (recalled, reads), (Recalled([Candidate("", 0)], []), others):
                    best, *_ = self._joined(question, *each)
                    outcomes.append(
                        (
                            math.sqrt(best.weight),
                            bool(best.read) and question.is_answered_by(best.text),
                        )
                    )
            file.parent.mkdir(parents=True, exist_ok=True)
            write_json(file, calibration.fit([*outcomes, *_PRIOR * 2]))
        slope, intercept = json.loads(file.read_bytes())
        return slope, intercept


def _own_questions(index: Index) -> list[tuple[Question, Passage]]:
    """Masks a name in each of some sentences, and drops words so that it is no copy."""
    draws, found = random.Random(0), list[tuple[Question, Passage]]()
    for passage in draws.sample(index.passages, min(len(index.passages), 4 * _CALIBRATING)):
        sentence = draws.choice(passage.sentences)
        names = [x for x in passage.names if sentence.count(x) == 1 and x not in passage.context]
        if names and len(split_at_gaps(sentence)) == 1 and len(found) < _CALIBRATING:
            before, _, after = sentence.partition(
                name := draws.choice([x for x in names if not x.islower()] or names)
            )
            words = [*before.split()[-_NEAR:], MASK, *after.split()[:_NEAR]]
            kept = (x[:30] for x in words if x == MASK or draws.random() >= _DROPPED)
            found.append((Question(" ".join(kept), (name,)), passage))
    return found
