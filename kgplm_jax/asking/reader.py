"""Reads answers out of passages, with a published model that was fine-tuned on SQuAD 2.0."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np
from scipy.special import log_softmax

from data_prep.common import progress
from data_prep.common.tokenizer import for_plain_text
from data_prep.facts.false_answers import mentions
from kgplm_jax.asking.index import Passage, Source
from kgplm_jax.asking.questions import Question, plain
from kgplm_jax.asking.settings import ReaderConfig
from kgplm_jax.huggingface import weights
from kgplm_jax.huggingface.pretrained import Pretrained
from kgplm_jax.models.heads import QAModel
from kgplm_jax.qa import decoding
from kgplm_jax.qa.windows import PairTemplate, Window

_SPANS, _LONGEST, _QUESTION_TOKENS = 20, 12, 64  # of each passage; tokens in one
_MORE_WORDS = 2  # a span with at most so many words beside a name stands for that name
_ABSTAINING = 0.1  # at most this probability goes to the spans
_INSIDE_WORD = re.compile(r"(?<=[A-Za-z])[a-z]")


class Read(NamedTuple):
    text: str
    log_probability: float  # beside the passage's other spans, and "no answer"
    passage: Passage
    source: Source


class Reader:
    def __init__(self, source: Pretrained) -> None:
        self._template = PairTemplate.of(source.tokenizer)
        self._backend = for_plain_text(source.tokenizer)
        self.name, self._length = source.name, min(512, source.sizes.max_length)
        model = jax.device_put(weights.load(source, kind=QAModel))
        self._read = decoding.reading_with(model, self._length)
        if source.name != ReaderConfig().name and not self._can_abstain():
            progress.note(
                f"warning: reader.name: {source.name} answers even where a passage has no answer, "
                "as a model for SQuAD 1 does. Give one that was fine-tuned on SQuAD 2.0."
            )

    def _can_abstain(self) -> bool:
        passage = Passage("", "", ("Ann Berg planted three pear trees in Lima in 1931.",))
        asked = "Who built the bridge?", "When did the war end?", "How many cars were sold?"
        found = self.read([(Question(each), passage) for each in asked])
        return any(sum(np.exp(x.log_probability) for x in own) < _ABSTAINING for own in found)

    def read(self, pairs: Sequence[tuple[Question, Passage]]) -> list[list[Read]]:
        """Returns the best spans of each passage."""
        before, between, after, context_type = self._template
        windows, places = [], []
        for question, passage in pairs:
            asked = self._backend.encode(question.plainly, add_special_tokens=False).ids
            start = [*before, *asked[: min(_QUESTION_TOKENS, self._length // 2)], *between]
            text = self._backend.encode(passage.text, add_special_tokens=False)
            room = self._length - len(start) - len(after)
            tokens = np.array([*start, *text.ids[:room], *after], np.int32)
            types = (np.arange(len(tokens)) >= len(start)).astype(np.int32) * context_type
            windows.append(
                Window(tokens, np.ones_like(tokens), types, np.zeros((len(tokens), 2), bool))
            )
            places.append((len(start), text.offsets[:room]))
        logits = dict(self._read(windows))
        return [
            _merged(_spans(logits[n], *places[n], passage), question)
            for n, (question, passage) in enumerate(pairs)
        ]


def _spans(
    logits: np.ndarray, first: int, offsets: Sequence[tuple[int, int]], passage: Passage
) -> Iterator[Read]:
    starts, ends = log_softmax(logits[[0, *range(first, first + len(offsets))]], 0)[1:].T
    lengths = np.arange(len(ends)) - np.arange(len(starts))[:, None]
    scores = np.where((lengths >= 0) & (lengths < _LONGEST), starts[:, None] + ends, -np.inf)
    for at in np.argsort(-scores, axis=None)[:_SPANS]:
        i, j = np.unravel_index(at, scores.shape)
        start, end = offsets[i][0], offsets[j][1]
        text = passage.text[start:end].strip(' ,.;:"“”')
        if any(_INSIDE_WORD.match(passage.text, edge) for edge in (start, end)):
            continue
        if text and scores[i, j] > -np.inf:
            yield Read(text, float(scores[i, j]), passage, passage.source_at(offsets[j][1] - 1))


def _merged(spans: Iterator[Read], question: Question) -> list[Read]:
    """Adds up the spans that give the same answer. The likeliest comes first."""
    found: dict[str, Read] = {}
    for each in spans:
        if text := _answer_in(each, question):
            first = found.get(plain(text), each._replace(text=text, log_probability=-np.inf))
            total = float(np.logaddexp(first.log_probability, each.log_probability))
            found[plain(text)] = first._replace(log_probability=total)
    return sorted(found.values(), key=lambda each: -each.log_probability)


def _answer_in(span: Read, question: Question) -> str:
    """Returns the one name that a span nearly is. Else it drops what the question says itself."""
    words, said = span.text.split(), plain(question.text).split()
    names = {x for x in span.passage.names if x[0].isalpha() and not x.islower()}
    names = {
        x for x in names if x in span.source.sentence and not set(plain(x).split()) <= set(said)
    }
    inside = {x for x in names if mentions(span.text, x)} or {
        x for x in names if mentions(x, span.text)
    }
    inside = {x for x in inside if not any(x != y and x in y for y in inside)}
    name = min(inside) if len(inside) == 1 else ""
    has_number = any(map(str.isdigit, span.text.replace(name, "")))
    if name and len(words) - len(name.split()) <= _MORE_WORDS and not has_number:
        words = name.split()
        said = [plain(x) for x in (*question.gap[0].split()[-1:], *question.gap[1].split()[:1])]
    for end in 0, -1:
        while words and plain(words[end]) in said:
            words.pop(end)
    return " ".join(words)
