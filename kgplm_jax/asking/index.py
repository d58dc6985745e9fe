"""Finds the passages that best match a text, by BM25. Asking and checking share it."""

import functools
import hashlib
import itertools
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from data_prep import reading
from data_prep.common import progress
from data_prep.common.errors import typed_as
from data_prep.corpus.stages.report import warnings
from data_prep.documents.document import Document, Sentence
from data_prep.matching import asked_spans
from data_prep.matching.stems import stem
from data_prep.matching.terms import is_english
from data_prep.options import TextOptions
from data_prep.reading import Reading
from kgplm_jax.workdir import taught

_PASSAGE, _CONTEXT, _LONGEST = 350, 200, 1000  # characters; the last is of a sentence
_PIECE = re.compile(rf"(?s).{{1,{_LONGEST}}}(?= |$)|.{{1,{_LONGEST}}}")
_ASKING = frozenset(
    {"what", "which", "who", "whom", "whose", "when", "where", "how", "mask", "year", "date"}
)


class Source(NamedTuple):
    sentence: str
    file: str


class Passage(NamedTuple):
    file: str
    context: str  # its title and headings, and what leads in to it
    sentences: tuple[str, ...]
    names: tuple[str, ...] = ()  # the text of its spans

    @property
    def text(self) -> str:
        """A list's items and a table's rows get full stops, so that they do not run together."""
        return self.context + "".join(map(_ended, self.sentences))

    def source_at(self, offset: int) -> Source:
        """Returns the sentence, or the context, at an offset in `text`."""
        if offset < len(self.context):
            return Source(self.context.rstrip(":"), self.file)
        ends = itertools.accumulate(len(_ended(each)) for each in self.sentences[:-1])
        return Source(self.sentences[sum(len(self.context) + x <= offset for x in ends)], self.file)


class Index:
    def __init__(self, lesson: Reading) -> None:
        self.lesson = lesson
        pairs = zip(lesson.documents, lesson.sentences, strict=True)
        self.passages = [each for pair in pairs for each in _passages(*pair)]
        self.fingerprint = hashlib.sha256(msgspec.json.encode(self.passages)).hexdigest()

    @classmethod
    def read(
        cls, path: str, names: str = "", language: str = "en", exclude: Iterable[str] = ()
    ) -> "Index":
        """`path` is documents, a corpus or a `teach` run. Spans are found if nothing gives any."""
        taught.require_finished(Path(path).expanduser())
        if reading.is_stored(kept := Path(path, "corpus")) or (
            Path(path, "export").expanduser().is_dir() and reading.is_corpus(str(kept))
        ):
            path = str(kept)
        with typed_as({"--text-column": "the heading `text`"}):
            for is_automatic in False, True:
                options = TextOptions(names or None, language, False, is_automatic, None, "file")
                if (found := reading.read(path, options, exclude)).report.spans:
                    break
        for document in found.documents if is_automatic else ():
            asked_spans.adjust(document, is_english(language))
        for line in warnings(msgspec.to_builtins(found.report), of_spans=False):
            progress.note(line)
        return cls(found)

    def search(self, text: str, count: int) -> list[Passage]:
        """A passage's score is its own plus that of its best sentence."""
        if not (words := [x for x in stems(text) if x not in _ASKING]) or not self._finders:
            return []
        of_passages, of_sentences = (each.get_scores(words) for each in self._finders)
        scores = of_passages + np.maximum.reduceat(of_sentences, self._starts)
        best = np.argsort(-scores, kind="stable")[:count]
        return [self.passages[n] for n in best if scores[n] > 0]

    def best_in(self, passage: Passage, text: str) -> str:
        return max(passage.sentences, key=lambda each: self.share_found(text, each))

    def share_found(self, text: str, within: str) -> float:
        """Returns the share of the text's words that are `within`. Rare words weigh more."""
        words, there = set(stems(text)) - _ASKING, set(stems(within))
        weights = {x: np.log(1 + len(self.passages) / (1 + self._counts[x])) for x in words}
        return float(sum(weights[x] for x in words & there) / (sum(weights.values()) or 1))

    @functools.cached_property
    def _counts(self) -> Counter[str]:
        return Counter(word for each in self.passages for word in set(stems(each.text)))

    @functools.cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum([0, *(len(each.sentences) for each in self.passages[:-1])])

    @functools.cached_property
    def _finders(self) -> list[Any]:
        import bm25s  # here, because importing it starts JAX's backend

        logging.getLogger("bm25s").setLevel(logging.WARNING)  # it sets itself to DEBUG
        sentences = [f"{x.context} {each}" for x in self.passages for each in x.sentences]
        finders = [bm25s.BM25(), bm25s.BM25()] if self._counts else []
        for finder, texts in zip(
            finders, ([x.text for x in self.passages], sentences), strict=False
        ):
            finder.index(list(map(stems, texts)), show_progress=False)
        return finders


def _ended(sentence: str) -> str:
    return f" {sentence}{'.' * (sentence[-1] not in '.!?:')}"


def stems(text: str) -> list[str]:
    return list(map(stem, re.findall(r"\w+", text.casefold())))


def _passages(document: Document, sentences: Sequence[Sentence]) -> Iterator[Passage]:
    """Groups the sentences that have the same context."""

    title = asked_spans.title_of(document)

    def context(each: Sentence) -> tuple[str, ...]:
        return tuple(dict.fromkeys([title, *each.headings, each.block.lead_in]))

    for above, group in itertools.groupby(sentences, context):
        own, found = [x for x in group if x.text not in above], list[Passage]()
        for each in own:
            names = tuple(" ".join(each.text[x.start : x.end].split()) for x in each.spans)
            for piece in _PIECE.findall(" ".join(each.text.split())):
                if found and sum(map(len, (last := found[-1]).sentences)) + len(piece) <= _PASSAGE:
                    found[-1] = Passage(*last[:2], (*last.sentences, piece), last.names + names)
                    continue
                heads = [x.rstrip(".:") for x in above if x]
                lead = "".join(f"{x}: " for x in heads)[-_CONTEXT:].strip()
                found.append(Passage(document.source, lead, (piece,), names))
        yield from found
