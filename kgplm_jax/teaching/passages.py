"""Cuts and joins sentences into short passages, as text with spans."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from data_prep.common.tokenizer import for_plain_text
from data_prep.corpus import replacements
from data_prep.documents.document import Sentence, Span

_PASSAGE_TOKENS = 48  # sentences are joined up to this length
_SENTENCE_TOKENS = 96  # a longer sentence is cut


class MarkedSpan(NamedTuple):
    text: str
    entity: str = ""
    type: str = ""


Parts = tuple[str | MarkedSpan, ...]  # plain text and spans, in order


class Passage(NamedTuple):
    """One or more sentences of a document."""

    parts: Parts
    length: int  # in tokens
    document: int
    topic: MarkedSpan | None = None  # what a pronoun may mean: see `Sentence`
    emphasis: float = 1.0  # multiplies the chance of being drawn

    @property
    def spans(self) -> list[MarkedSpan]:
        return [part for part in self.parts if isinstance(part, MarkedSpan)]

    @property
    def text(self) -> str:
        return text_of(self.parts)


def text_of(parts: Iterable[str | MarkedSpan]) -> str:
    return "".join(part if isinstance(part, str) else part.text for part in parts)


def of_sentences(documents: Sequence[Sequence[Sentence]], tokenizer: Any) -> list[Passage]:
    """Returns a passage for each sentence, or several for a very long one."""
    backend, found = for_plain_text(tokenizer), []
    for number, sentences in enumerate(documents):
        texts = [re.sub(r"\s", " ", each.text) for each in sentences]
        encodings = backend.encode_batch(texts, add_special_tokens=False)
        for sentence, text, encoding in zip(sentences, texts, encodings, strict=True):
            topic = sentence.topic and _marked(*sentence.topic)
            for start, end, length in _pieces(text, sentence.spans, encoding):
                if parts := _parts(text, sentence.spans, start, end):
                    found.append(Passage(parts, length, number, topic))
    return found


def joined(sentences: Iterable[Passage]) -> list[Passage]:
    """Joins each document's short sentences, so that a pronoun often stays near its noun."""
    passages: list[Passage] = []
    for each in sentences:
        last = passages[-1] if passages else None
        if last and last.document == each.document and last.length + each.length <= _PASSAGE_TOKENS:
            parts, length = (*last.parts, " ", *each.parts), last.length + each.length
            emphasis = max(last.emphasis, each.emphasis)
            passages[-1] = each._replace(parts=parts, length=length, emphasis=emphasis)
        else:
            passages.append(each)
    return passages


def _pieces(text: str, spans: list[Span], encoding: Any) -> Iterator[tuple[int, int, int]]:
    """Yields ranges of characters, and their tokens. A cut avoids spans, and prefers a space."""
    first, start = 0, 0
    if len(encoding) > _SENTENCE_TOKENS:
        places, inside = [at for at, _ in encoding.offsets], np.zeros(len(text) + 1, bool)
        for span in spans:
            inside[span.start + 1 : span.end] = True
        while len(places) - first > _SENTENCE_TOKENS:
            reach = range(first + _SENTENCE_TOKENS, first, -1)
            cut = max(reach, key=lambda n: (not inside[places[n]], text[places[n] - 1] == " "))
            yield start, places[cut], cut - first
            first, start = cut, places[cut]
    yield start, len(text), len(encoding) - first


def _parts(text: str, spans: list[Span], start: int, end: int) -> Parts:
    own = [span for span in spans if start <= span.start and span.end <= end]
    edges = [start, *(at for span in own for at in (span.start, span.end)), end]
    parts: list[Any] = [re.sub(" +", " ", text[a:b]) for a, b in itertools.pairwise(edges)]
    parts[0] = parts[0].lstrip()
    parts[-1] = parts[-1].rstrip()
    parts[1::2] = map(_marked, parts[1::2], own)
    return tuple(filter(None, parts))


def _marked(text: str, span: Span) -> MarkedSpan:
    return MarkedSpan(" ".join(text.split()), span.entity, min(span.types, default=""))


class Replacements:
    """K-Replace's table of names, and for each span its tokens, entity and class in that table."""

    def __init__(self, passages: Iterable[Passage], tokenizer: Any) -> None:
        counts = dict(Counter(span for each in passages for span in each.spans).most_common())
        texts = [f" {span.text}" for span in counts]
        ids = [
            x.ids for x in for_plain_text(tokenizer).encode_batch(texts, add_special_tokens=False)
        ]
        entities = np.unique([span.entity for span in counts], return_inverse=True)[1]
        types = np.unique(["", *(span.type for span in counts)], return_inverse=True)[1][1:] - 1
        sizes = np.array(list(map(len, ids)), int)
        capitals = np.array([span.text[0].isupper() for span in counts], bool)
        forms = replacements.form(types, sizes, np.ones_like(sizes), capitals)
        mentions, pieces = (
            np.array([*counts.values()], int),
            np.array([*itertools.chain(*ids)], int),
        )
        self.table, classes = replacements.make(forms, entities, mentions, sizes, pieces)
        self.of = dict(
            zip(counts, zip(ids, entities, classes.of(forms, entities), strict=True), strict=True)
        )
