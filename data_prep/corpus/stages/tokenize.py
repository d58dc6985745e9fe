"""Tokenizes each article once, and maps its spans to tokens through character offsets."""

import enum
import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from data_prep.common import arrays
from data_prep.corpus.runtime import chunks
from data_prep.corpus.stages import fast_tokenizer
from data_prep.corpus.stages.cuts import SENTENCE_END
from data_prep.corpus.stages.fast_tokenizer import Tokens
from data_prep.matching.rolling_hash import HashedTexts
from data_prep.matching.spans import Marked, Spans


class Break(enum.IntEnum):
    """Ranks the position before a token as a place to cut an article. Higher is better."""

    INSIDE_SPAN = 0
    INSIDE_CHARACTER = 1
    INSIDE_WORD = 2
    WORD = 3
    SENTENCE = 4


class Encoded(NamedTuple):
    """An article without special tokens."""

    tokens: np.ndarray
    breaks: np.ndarray  # A Break before each token, and one after the last.
    spans: np.ndarray  # One row per span, with the columns of `TokenSpans`.


class TokenSpans(NamedTuple):
    starts: np.ndarray
    sizes: np.ndarray
    record_ids: np.ndarray
    sources: np.ndarray
    spacings: np.ndarray
    capitalized: np.ndarray


class Step(NamedTuple):
    """The span statistics of a chunk after one of the marking steps."""

    spans: int
    tokens: int
    most: int  # The most spans in one article.


class Summary(NamedTuple):
    """The statistics of a tokenized chunk."""

    stem: Path
    split_hashes: np.ndarray  # A stable 64-bit hash of each article, which decides its split.
    sizes: np.ndarray  # Tokens per article. Articles with none are left out of the corpus.
    steps: dict[str, Step]
    dropped: Counter[str]  # Spans, by reason.
    withheld: Any = None  # A `withholding.Found`.


class Encoder(NamedTuple):
    """Marks and tokenizes chunks. It is small enough to send to a worker."""

    mark: Callable[[Any], Marked]
    tokenizer_file: Path
    special_ids: list[int]
    longest_span: int
    withholding: Path | None

    def encode(self, stem: Path, chunk: Any) -> Summary:
        """Saves the chunk's articles for packing, and its mentions for counting."""
        article_spans, withheld = self.mark(chunk), None
        digests = (hashlib.sha256(each.encode()).digest()[:8] for each in article_spans.identities)
        split_hashes = np.frombuffer(b"".join(digests), ">u8").astype(np.uint64)
        if self.withholding:
            withholding = chunks.load_shared(self.withholding)
            article_spans, withheld = withholding.apply(article_spans, split_hashes)
        hashed, steps = article_spans.hashed, article_spans.steps
        fast = fast_tokenizer.load(self.tokenizer_file.read_bytes())
        tokens = fast(hashed)
        specials = np.flatnonzero(np.isin(tokens.ids, self.special_ids))
        totals = {}
        for name, marked in steps.items():
            kept, starts, ends, dropped = self._place(marked, tokens, specials)
            span_bounds = starts.searchsorted(tokens.bounds)
            most = np.diff(span_bounds).max(initial=0)
            totals[name] = Step(len(starts), int((ends - starts).sum()), int(most))

        initials, which = np.unique(hashed.codes[kept.starts], return_inverse=True)
        is_capital = np.array([chr(code).isupper() for code in initials], bool)
        spans = TokenSpans(
            starts - tokens.bounds[:-1].repeat(np.diff(span_bounds)),
            ends - starts,
            kept.record_ids,
            kept.sources,
            fast.spacings[tokens.ids[starts]],
            is_capital[which] & fast.is_cased,
        )
        breaks = _breaks(hashed, tokens)
        breaks[arrays.ranges(starts + 1, ends)] = Break.INSIDE_SPAN
        _save_articles(stem, tokens, breaks, spans, span_bounds)
        _save_mentions(stem, spans, tokens.ids[arrays.ranges(starts, ends)])
        return Summary(stem, split_hashes, np.diff(tokens.bounds), totals, +dropped, withheld)

    def _place(
        self, spans: Spans, tokens: Tokens, specials: np.ndarray
    ) -> tuple[Spans, np.ndarray, np.ndarray, Counter[str]]:
        """Returns the spans kept, their token ranges, and the number dropped for each reason."""
        starts = tokens.ends.searchsorted(spans.starts, "right")
        ends = tokens.starts.searchsorted(spans.ends, "left")
        unknown = (starts >= ends) | (specials.searchsorted(starts) < specials.searchsorted(ends))
        too_long = ~unknown & (ends - starts > self.longest_span)
        kept = np.flatnonzero(~unknown & ~too_long)
        sharing: list[int] = []
        taken = 0
        for at in np.flatnonzero(starts[kept[1:]] < ends[kept[:-1]]).tolist():
            if at not in sharing[-1:]:
                taken = ends[kept[at]]
            if starts[kept[at + 1]] < taken:
                sharing.append(at + 1)
        kept = np.delete(kept, sharing)
        dropped = Counter(
            unknown_token=int(unknown.sum()),
            longer_than_a_row=int(too_long.sum()),
            sharing_a_token=len(sharing),
        )
        return spans.take(kept), starts[kept], ends[kept], dropped


def articles(stem: Path, rows: np.ndarray) -> Iterator[Encoded]:
    """Yields the articles at `rows` of a saved chunk, without reading the others from disk."""
    chunk = pa.ipc.open_file(pa.memory_map(str(stem.with_suffix(".articles")))).get_batch(0)
    columns = [(each.values.to_numpy(), each.offsets.to_numpy()) for each in chunk.columns]
    for row in rows.tolist():
        tokens, breaks, spans = (values[at[row] : at[row + 1]] for values, at in columns)
        breaks = np.append(breaks, np.uint8(Break.SENTENCE))
        yield Encoded(tokens, breaks, spans.reshape(-1, len(TokenSpans._fields)))


def _save_articles(
    stem: Path, tokens: Tokens, breaks: np.ndarray, spans: TokenSpans, span_bounds: np.ndarray
) -> None:
    rows = pa.LargeListArray.from_arrays
    columns = {
        "tokens": rows(tokens.bounds, tokens.ids),
        "breaks": rows(tokens.bounds, breaks),
        "spans": rows(span_bounds * len(spans), np.stack(spans, 1, dtype=np.int32).ravel()),
    }
    chunk = pa.record_batch(columns)
    with (
        chunks.writing(stem.with_suffix(".articles")) as path,
        pa.ipc.new_file(str(path), chunk.schema) as file,
    ):
        file.write(chunk)


def _save_mentions(stem: Path, spans: TokenSpans, pieces: np.ndarray) -> None:
    """Saves the mentions. Their tokens are stored as big-endian bytes, which sort like the ids."""
    buffers = [None, *map(pa.py_buffer, (arrays.bounds(4 * spans.sizes), pieces.astype(">i4")))]
    columns = {
        "record_id": spans.record_ids.astype(np.int32),
        "pieces": pa.Array.from_buffers(pa.large_binary(), len(spans.starts), buffers),
        "spacing": spans.spacings,
        "capitalized": spans.capitalized,
    }
    chunks.save_table(stem.with_suffix(".mentions"), columns)


def _breaks(hashed: HashedTexts, tokens: Tokens) -> np.ndarray:
    breaks = np.full(len(tokens.ids) + 1, Break.SENTENCE, np.uint8)
    breaks[1:-1] = Break.INSIDE_WORD + np.sign(tokens.starts[1:] - tokens.ends[:-1])
    sentence_ends = [
        start + match.end()
        for text, start in zip(hashed.texts, hashed.bounds.tolist(), strict=False)
        for match in SENTENCE_END.finditer(text)
    ]
    breaks[tokens.ends.searchsorted(sentence_ends, "right")] = Break.SENTENCE
    breaks[tokens.bounds] = Break.SENTENCE
    return breaks[:-1]
