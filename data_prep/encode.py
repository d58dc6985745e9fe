"""Articles to tokens. The text is tokenised once, and spans follow through character offsets."""

import enum
import functools
import hashlib
import itertools
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tokenizers

from data_prep.articles import Article

_SENTENCE_END = re.compile(
    r"""
    [.!?…]
    (?<!\b[A-Z]\.) (?<!\.[a-z]\.) (?<!\b[cv]\.) (?<!\b(?:Mr|Ms|Dr|St|Mt|No|vs|al|ca|cf)\.)
    (?<!\b(?:Mrs|Gen|Col|Rev|Fig|Sen|Gov)\.) (?<!\b(?:Prof|Capt)\.)
    ["'”’»)\]]* (?=[ \t]+[^\sa-z])
    | [。！？।][”」』]*
    | \n+ (?![a-z\n])
    | (?<=[.!?])\n+
    """,
    re.VERBOSE,
)


class Break(enum.IntEnum):
    """How good a place the gap before a token is for a cut."""

    INSIDE_SPAN = 0
    INSIDE_CHARACTER = 1
    INSIDE_WORD = 2
    WORD = 3
    SENTENCE = 4


class Mention(NamedTuple):
    """A span as tokens: all that its replacement class will depend on."""

    entity: str
    types: tuple[str, ...]
    pieces: tuple[int, ...]
    spacing: int
    capitalised: bool


class TokenSpan(NamedTuple):
    start: int
    source: str
    mention: Mention


class Encoded(NamedTuple):
    """An article without special tokens."""

    lot: int  # A stable 64-bit hash, which decides the split.
    tokens: np.ndarray
    breaks: np.ndarray  # A Break before each token, and one after the last.
    spans: list[TokenSpan]


class Encoder(NamedTuple):
    """Small enough to send to a worker, which loads the tokenizer's file once."""

    tokenizer_file: Path
    special_ids: frozenset[int]
    longest_span: int

    def __call__(self, article: Article, skipped: Counter[str]) -> Encoded:
        tokenizer = _load(self.tokenizer_file, self.tokenizer_file.stat().st_mtime_ns)
        encoding = tokenizer.encode(article.text, add_special_tokens=False)
        ids = encoding.ids
        offsets = np.fromiter(itertools.chain.from_iterable(encoding.offsets), np.int32)
        starts, ends = offsets[0::2], offsets[1::2]
        breaks = _breaks(article.text, starts, ends)
        cased = not tokenizer.normalizer or "A" in tokenizer.normalizer.normalize_str("A")

        firsts = np.searchsorted(ends, [span.start for span in article.spans], "right").tolist()
        lasts = np.searchsorted(starts, [span.end for span in article.spans], "left").tolist()
        spans = []
        taken = 0
        for span, start, end in zip(article.spans, firsts, lasts, strict=True):
            pieces = tuple(ids[start:end])
            if not pieces or not self.special_ids.isdisjoint(pieces):
                skipped["span_with_unknown_token"] += 1
            elif len(pieces) > self.longest_span:
                skipped["span_longer_than_a_row"] += 1
            elif start < taken:
                skipped["span_sharing_a_token"] += 1
            else:
                spacing = _spacing(tokenizer.id_to_token(pieces[0]) or "")
                capitalised = cased and article.text[span.start].isupper()
                mention = Mention(span.entity, span.types, pieces, spacing, capitalised)
                spans.append(TokenSpan(start, span.source, mention))
                breaks[start + 1 : end] = Break.INSIDE_SPAN
                taken = end
        digest = hashlib.sha256((article.title or article.text).encode()).digest()
        return Encoded(int.from_bytes(digest[:8]), np.array(ids, np.int32), breaks, spans)


@functools.lru_cache(maxsize=1)
def _load(file: Path, modified: int) -> tokenizers.Tokenizer:
    tokenizer = tokenizers.Tokenizer.from_file(str(file))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = True  # A literal <mask> stays text.
    return tokenizer


def _spacing(piece: str) -> int:
    """1 if the piece holds a leading space, 2 if it is marked as continuing a word, else 0."""
    return 1 if piece.startswith(("Ġ", "▁")) else 2 if piece.startswith("##") else 0


def _breaks(text: str, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    breaks = np.full(len(starts) + 1, Break.SENTENCE, np.uint8)
    levels = np.array([Break.INSIDE_CHARACTER, Break.INSIDE_WORD, Break.WORD])
    breaks[1:-1] = levels[np.sign(starts[1:] - ends[:-1]) + 1]
    sentence_ends = [match.end() for match in _SENTENCE_END.finditer(text)]
    breaks[np.searchsorted(ends, sentence_ends, "right")] = Break.SENTENCE
    return breaks
