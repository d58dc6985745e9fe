"""The last pass: packed pieces become rows, and spans get their ids, types and classes."""

import bisect
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from data_prep import corpus
from data_prep.articles import SOURCES
from data_prep.census import Census
from data_prep.encode import Encoded, Mention
from data_prep.pack import Piece, pack
from data_prep.replacements import UNTYPED, Name, Replacements


class Layout(NamedTuple):
    """How pieces lie in a row."""

    length: int
    before: list[int]
    after: list[int]
    pad: int

    @property
    def frame(self) -> int:
        return len(self.before) + len(self.after)


class Assembler:
    """Makes the stored rows, and counts what goes into them."""

    def __init__(self, layout: Layout, census: Census):
        self._layout = layout
        chosen = census.choose_types()
        self.entities = sorted({mention.entity for mention in census.mentions})
        self.types = sorted(set(chosen.values()))
        entity_ids = {entity: index for index, entity in enumerate(self.entities)}
        type_ids = {name: index for index, name in enumerate(self.types)}

        names: dict[Mention, Name] = {}
        counts: Counter[Name] = Counter()
        for mention, count in sorted(census.mentions.items()):
            entity, types, pieces, spacing, capitalised = mention
            type_id = type_ids[chosen[types]] if types else UNTYPED
            names[mention] = Name.of(entity_ids[entity], type_id, pieces, spacing, capitalised)
            counts[names[mention]] += count
        self.replacements = Replacements(counts)
        self._labels = {
            mention: (name.entity, name.name_class.type, self.replacements.class_of(name))
            for mention, name in names.items()
        }

        self._articles = dict.fromkeys(corpus.SPLITS, 0)
        self._rows = dict.fromkeys(corpus.SPLITS, 0)
        self._spans: Counter[str] = Counter()
        self._totals: Counter[str] = Counter()

    def records(self, split: str, articles: Iterable[Encoded]) -> Iterator[corpus.Record]:
        for pieces in pack(articles, self._layout.length, self._layout.frame):
            self._articles[split] += sum(piece.start == 0 for piece in pieces)
            self._rows[split] += 1
            record = self._record(pieces)
            self._totals.update(
                tokens=int(np.count_nonzero(record["segments"])),
                in_spans=int(np.count_nonzero(record["span_ids"] >= 0)),
                typed=int(np.count_nonzero(record["span_types"] >= 0)),
                replaceable=int(np.count_nonzero(record["span_classes"] >= 0)),
            )
            yield record

    def _record(self, pieces: list[Piece]) -> corpus.Record:
        length, before, after, pad = self._layout
        record = {feature: np.full(length, -1, np.int32) for feature in corpus.FEATURES}
        record["tokens"][:] = pad
        record["segments"][:] = 0
        position = number = 0
        for segment, (article, start, end) in enumerate(pieces, 1):
            tokens = np.concatenate([before, article.tokens[start:end], after])
            record["tokens"][position : position + len(tokens)] = tokens
            record["segments"][position : position + len(tokens)] = segment
            first, last = (
                bisect.bisect_left(article.spans, edge, key=lambda span: span.start)
                for edge in (start, end)
            )
            for span in article.spans[first:last]:
                at = position + len(before) + span.start - start
                record["span_ids"][at : at + len(span.mention.pieces)] = number
                entity, type_id, class_id = self._labels[span.mention]
                record["span_entities"][number] = entity
                record["span_types"][number] = type_id
                record["span_classes"][number] = class_id
                record["span_sources"][number] = SOURCES.index(span.source)
                self._spans[span.source] += 1
                number += 1
            position += len(tokens)
        return record

    def report(self, skipped: Counter[str]) -> dict[str, Any]:
        tokens, spans = self._totals["tokens"], max(self._spans.total(), 1)
        slots = sum(self._rows.values()) * self._layout.length
        return {
            "articles": sum(self._articles.values()),
            "tokens": tokens,
            "spans": dict(sorted(self._spans.items())),
            "skipped": dict(sorted(skipped.items())),
            "rows": self._rows,
            "articles_by_split": self._articles,
            "entities": len(self.entities),
            "replacement_names": len(self.replacements.table.entities),
            "real_token_share": round(tokens / slots, 4),
            "span_token_share": round(self._totals["in_spans"] / tokens, 4),
            "typed_span_share": round(self._totals["typed"] / spans, 4),
            "replaceable_span_share": round(self._totals["replaceable"] / spans, 4),
        }
