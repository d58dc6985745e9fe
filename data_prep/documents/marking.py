"""Marks spans: the given ones, then listed names, then automatic spans. None overlaps another."""

import functools
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import regex
import stopwordsiso

from data_prep.common import arrays
from data_prep.documents.document import Document, Span
from data_prep.documents.names import EntityRecord
from data_prep.matching import candidate_filter, spellings, wrapped_lines
from data_prep.matching.auto_spans import AutoSpans
from data_prep.matching.rolling_hash import NO_KEY, batched_name_keys
from data_prep.matching.spans import Spans, choose
from data_prep.matching.stop_words import is_matchable, stop_words
from data_prep.options import TextOptions

AUTO_SAMPLE_CHARACTERS = 20_000_000  # automatic spans learn their terms from the first texts
MOST_NAMES_REPORTED = 10_000

_LONGEST_STOP_WORD = 16
_WORD = regex.compile(r"\b\p{Ll}{2,}\b")
_FUNCTION_WORDS = 0.12  # their least share of the lower-case words of prose


class Marker:
    """It is sent to worker processes, so a list of names is kept as arrays."""

    def __init__(self, names: dict[str, EntityRecord], options: TextOptions, texts: Iterable[str]):
        """`texts` are read only for automatic spans, which learn their terms from them."""
        self._options, self._records, self._names = options, list(names.values()), list(names)
        sample = _sample(texts, AUTO_SAMPLE_CHARACTERS)
        self._auto = AutoSpans.learn(sample, options.language) if options.auto_spans else None
        forms = [
            spellings.of_name(name, options.ignore_case)
            if len(unicodedata.normalize("NFC", name)) > 1
            else []
            for name in names
        ]
        self._owners = np.arange(len(names)).repeat(np.array(list(map(len, forms)), int))
        listed = pa.array([form for each in forms for form in each], pa.string())
        batches = list(batched_name_keys(listed, options.language))
        self._form_keys = np.concatenate([batch.whole for batch in batches])
        keys, firsts = np.unique(
            self._form_keys, return_index=True
        )  # the first name gets a spelling
        self._keys, self._named = keys[keys != NO_KEY], self._owners[firsts[keys != NO_KEY]]
        self._filter = candidate_filter.make(batches, len(listed))

    def find(self, documents: Sequence[Document]) -> tuple[Spans, list[Any], np.ndarray]:
        """Returns the spans in the joined texts, and the keys of the names that occur.

        Between them is the list that the spans' `record_ids` index, with entities and types.
        """
        starts = arrays.bounds(len(each.text) for each in documents).tolist()
        records: list[Any] = []

        def as_arrays(by_document: Iterable[Iterable[Span]], source: str) -> Spans:
            spans = [x.moved(at) for at, own in zip(starts, by_document, strict=False) for x in own]
            ends = (
                np.array([getattr(x, end) for x in spans], np.int64) for end in ("start", "end")
            )
            records.extend(spans)
            return Spans.of(*ends, np.arange(len(records) - len(spans), len(records)), source)  # type: ignore[call-arg, arg-type]

        spans, keys = as_arrays((each.spans for each in documents), "given"), self._keys[:0]
        if self._names:
            matches, keys = self.matches([each.text for each in documents])
            used, ids = np.unique(matches.record_ids, return_inverse=True)
            spans = choose(spans, matches._replace(record_ids=ids + len(records)))
            records += (self._records[n] for n in used.tolist())
        if self._auto:
            spans = choose(spans, as_arrays(map(self._automatic, documents), "auto"))
        return spans, records, keys

    def mark(self, documents: Sequence[Document]) -> np.ndarray:
        """Gives the documents all their spans. Returns the keys of the names that occur."""
        spans, records, keys = self.find(documents)
        starts = arrays.bounds(len(each.text) for each in documents)
        cuts = spans.starts.searchsorted(starts).tolist()
        for n, document in enumerate(documents):
            own = zip(*(x.tolist() for x in spans.take(slice(*cuts[n : n + 2]))), strict=True)
            at = int(starts[n])
            document.spans = [
                Span(
                    start - at,
                    end - at,
                    records[r].entity,
                    records[r].types,
                    getattr(records[r], "source", "name"),
                )
                for start, end, r, _ in own
            ]
        return keys

    def report(self, occurring: Iterable[np.ndarray], unused: Counter[str]) -> dict[str, Any]:
        """Says which listed names were found. `unused` counts the list's rows without a name."""
        keys = functools.reduce(np.union1d, occurring, self._keys[:0])
        is_found = np.zeros(len(self._names), bool)
        is_found[self._owners[np.isin(self._form_keys, keys)]] = True
        missing = [self._names[int(n)] for n in np.flatnonzero(~is_found)[:MOST_NAMES_REPORTED]]
        counts = {"listed": len(is_found), "found": int(is_found.sum())}
        return counts | {"never_found": missing, "skipped": dict(+unused)}

    def matches(self, texts: list[str]) -> tuple[Spans, np.ndarray]:
        """Returns every occurrence of a name, even if they overlap, and the keys that occur."""
        language, ignore_case = self._options.language, self._options.ignore_case
        found = wrapped_lines.candidates(
            [spellings.folded(x, ignore_case) for x in texts], self._filter
        )
        at = self._keys.searchsorted(found.keys)
        is_name = self._keys.searchsorted(found.keys, "right") > at
        if ignore_case:
            joined = "".join(texts)
            for n in np.flatnonzero(is_name & (found.ends - found.starts <= _LONGEST_STOP_WORD)):
                is_name[n] = is_matchable(joined[found.starts[n] : found.ends[n]], language)
        matches = Spans.of(
            found.starts[is_name], found.ends[is_name], self._named[at[is_name]], "name"
        )
        return matches, np.unique(found.keys[is_name])

    def _automatic(self, document: Document) -> list[Span]:
        """In another language, the rules would take its commonest words for rare terms."""
        text = document.text
        if not self._auto or other_language(text, self._options.language):
            return []
        found = self._auto.find(text)
        return [Span(s, e, " ".join(text[s:e].split()), (kind,), "auto") for s, e, kind in found]


def other_language(text: str, expected: str) -> str | None:
    """Returns a language whose stop words the text has, if it lacks those of the expected one."""
    words, own = _WORD.findall(text[:20_000]), stop_words(expected)
    hits = sum(word in own for word in words)
    if hits >= _FUNCTION_WORDS * len(words) or not own:
        return None
    counts = Counter(
        code for word in words if word not in own for code in _languages().get(word, ())
    )
    code, most = max(sorted(counts.items()), key=lambda pair: pair[1], default=("", 0))
    return code if most >= max(2, 2 * hits, 2 * _FUNCTION_WORDS * len(words)) else None


@functools.cache
def _languages() -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for code in stopwordsiso.langs():
        for word in stop_words(code):
            found.setdefault(word, []).append(code)
    return found


def _sample(texts: Iterable[str], room: int) -> Iterable[str]:
    for text in texts:
        yield text[:room]
        if (room := room - len(text)) <= 0:
            break
