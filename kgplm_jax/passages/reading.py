"""Turns a corpus's rows back into sentences with spans, and joins those into short passages."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from tokenizers.decoders import DecodeStream

from data_prep.common.errors import UserError
from data_prep.common.sentences import SENTENCE_END
from data_prep.corpus import Corpus, Row

MAX_CORPUS_TOKENS = 20_000_000  # the sentences are held in memory
_PASSAGE_TOKENS = 48  # sentences are joined up to this length
_SENTENCE_TOKENS = 96  # a longer sentence is cut

# Sentence ends are searched in decoded text. These patterns find what would mislead that search.
_WRAPPED_LINE = re.compile(r"(?<=[^\n]{49}[^\n.!?:])\n(?!\n)")  # a heading is shorter
_DECIMAL_POINT = re.compile(r"(?<=\d)\.(?= \d)")  # WordPiece decodes 3.5 as "3. 5"
_FIRST_LETTER = re.compile(r"(?<=[.!?] )[a-z]")  # an uncased tokenizer leaves no capitals


class MarkedSpan(NamedTuple):
    text: str
    tokens: tuple[int, ...] = ()  # as the corpus has them
    entity: int = -1
    replacement_class: int = -1


Parts = tuple[str | MarkedSpan, ...]  # plain text and spans, in order


class Passage(NamedTuple):
    """One or more sentences of a document."""

    parts: Parts
    length: int  # in tokens
    document: int  # a document that fills several rows has a number for each
    topic: MarkedSpan | None = None  # the last span that opened a paragraph; pronouns may mean it
    emphasis: float = 1.0  # multiplies the chance of being drawn

    @property
    def spans(self) -> list[MarkedSpan]:
        return [part for part in self.parts if isinstance(part, MarkedSpan)]

    @property
    def text(self) -> str:
        return text_of(self.parts)


def text_of(parts: Iterable[str | MarkedSpan]) -> str:
    return "".join(part if isinstance(part, str) else part.text for part in parts)


def read_corpus(corpus: Corpus, splits: Iterable[str], tokenizer: Any) -> list[Passage]:
    """Returns all sentences of the splits. Refuses a corpus that is too large for that."""
    if sum(corpus.manifest.rows.values()) * corpus.length > MAX_CORPUS_TOKENS:
        raise UserError(
            f"data.path has over {MAX_CORPUS_TOKENS:,} tokens, too many to split into passages. "
            "Build a corpus with python -m data_prep, and set passages.split=false."
        )
    return sentences((row for split in splits for row in corpus.rows(split)), tokenizer)


def sentences(rows: Iterable[Row], tokenizer: Any) -> list[Passage]:
    found = []
    for number, (row, places) in enumerate(_segments(rows, tokenizer.all_special_ids)):
        stream, backend = DecodeStream(skip_special_tokens=False), tokenizer.backend_tokenizer
        texts = [stream.step(backend, token) or "" for token in row.tokens[places].tolist()]
        topic = None
        for start, end in _sentence_bounds(texts, row.span_ids[places]):
            if parts := _parts(row, places[start:end], texts[start:end]):
                sentence = Passage(parts, end - start, number)
                opens_paragraph = "\n" in "".join(texts[max(0, start - 1) : start + 1])
                if sentence.spans and (not topic or (opens_paragraph and _opens_with_span(parts))):
                    topic = sentence.spans[0]
                found.append(sentence._replace(topic=topic))
    return found


def _opens_with_span(parts: Parts) -> bool:
    return isinstance(parts[0], MarkedSpan) or parts[0].lower() == "the "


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


def record(sentences: Iterable[Passage]) -> dict[str, Any]:
    """Returns the sentences as one document, in the JSON form that `data_prep text` reads."""
    text, spans = "", []
    for sentence in sentences:
        for part in (*sentence.parts, " "):
            start, text = len(text), text + text_of([part])
            if isinstance(part, MarkedSpan):
                spans.append({"start": start, "end": len(text)})
    return {"text": text.rstrip(), "spans": spans}


def _segments(rows: Iterable[Row], special_ids: list[int]) -> Iterator[tuple[Row, np.ndarray]]:
    for row in rows:
        ordinary = ~np.isin(row.tokens, special_ids)
        for segment in range(1, row.segments.max() + 1):
            yield row, np.flatnonzero(ordinary & (row.segments == segment))


def _sentence_bounds(texts: list[str], span_ids: np.ndarray) -> Iterator[tuple[int, int]]:
    """Yields each sentence's range of tokens. A span is cut only if it is too long by itself."""
    may_cut = np.append(True, (span_ids[1:] < 0) | (span_ids[1:] != span_ids[:-1]))
    text = _DECIMAL_POINT.sub(",", _WRAPPED_LINE.sub(" ", "".join(texts)))
    if text.islower():
        text = _FIRST_LETTER.sub(lambda letter: letter[0].upper(), text)
    characters = [match.end() for match in SENTENCE_END.finditer(text)]
    ends = np.unique(np.searchsorted(np.cumsum(list(map(len, texts))), characters) + 1).tolist()
    start = 0
    for end in [*(end for end in ends if end < len(texts) and may_cut[end]), len(texts)]:
        while end - start > _SENTENCE_TOKENS:
            reach = range(start + _SENTENCE_TOKENS, start, -1)
            cut = max(reach, key=lambda at: (may_cut[at], texts[at][:1].isspace()))
            yield start, cut
            start = cut
        yield start, end
        start = end


def _parts(row: Row, places: np.ndarray, texts: list[str]) -> Parts:
    parts: list[str | MarkedSpan] = []
    plain = ""
    for span, group in itertools.groupby(range(len(places)), lambda n: row.span_ids[places[n]]):
        own = list(group)
        text = re.sub(r"\s+", " ", "".join(texts[n] for n in own))
        if span < 0 or not text.strip():
            plain += text
            continue
        plain += text.removesuffix(text.lstrip())
        tokens = tuple(row.tokens[places[own]].tolist())
        marked = MarkedSpan(text.strip(), tokens, row.span_entities[span], row.span_classes[span])
        parts, plain = [*parts, plain if parts else plain.lstrip(), marked], ""
    return tuple(filter(None, [*parts, plain.rstrip() if parts else plain.strip()]))
