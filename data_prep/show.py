"""Prints a corpus's rows as text: in colour, or as JSON Lines that the `text` command reads."""

import itertools
import json
import sys
from collections.abc import Iterator

import numpy as np
import tokenizers
from rich.console import Console
from rich.text import Text

from data_prep.articles import Article, Span
from data_prep.common.plain_text import printable
from data_prep.corpus import SPLITS, TOKENIZER, Corpus, Record

_COLOURS = ("cyan", "green", "magenta", "yellow", "blue", "red")


class RowDecoder:
    def __init__(self, corpus: Corpus):
        self._manifest = corpus.manifest
        self._entities = corpus.entities()
        file = corpus.path / TOKENIZER / "tokenizer.json"  # without transformers, which is slow
        self._tokenizer = tokenizers.Tokenizer.from_str(file.read_bytes().decode())

    def __call__(self, record: Record) -> Iterator[Article]:
        """Yields each piece of a row as an article, without its special tokens."""
        before, after = map(len, self._manifest.frame)
        for segment in range(1, record["segments"].max() + 1):
            positions = np.flatnonzero(record["segments"] == segment)
            positions = positions[before : len(positions) - after]
            tokens, numbers = record["tokens"][positions].tolist(), record["span_ids"][positions]
            text = self._decode(tokens)
            spans = []
            for number in np.unique(numbers[numbers >= 0]):
                inside = np.flatnonzero(numbers == number)
                start, end = (len(self._decode(tokens[:i])) for i in (inside[0], inside[-1] + 1))
                start = end - len(text[start:end].lstrip())
                spans.append(self._span(record, number, start, end))
            yield Article(text, spans)

    def _decode(self, tokens: list[int]) -> str:
        return self._tokenizer.decode(tokens, skip_special_tokens=False)

    def _span(self, record: Record, number: int, start: int, end: int) -> Span:
        type_id = record["span_types"][number]
        return Span(
            start,
            end,
            entity=self._entities[record["span_entities"][number]],
            types=(self._manifest.types[type_id],) if type_id >= 0 else (),
            source=self._manifest.sources[record["span_sources"][number]],
        )


def decoded_rows(corpus: Corpus, limit: int | None) -> Iterator[tuple[str, list[Article]]]:
    """Yields a label and the pieces of each row, starting with the train split."""
    decode = RowDecoder(corpus)
    splits = {split: corpus.rows(split) for split in SPLITS}
    places = ((split, index) for split in SPLITS for index in range(len(splits[split])))
    for split, index in itertools.islice(places, limit):
        yield f"{split} row {index}", list(decode(splits[split].record(index)))


def print_json(corpus: Corpus, limit: int | None) -> None:
    for _, pieces in decoded_rows(corpus, limit):
        for piece in pieces:
            spans = [
                {"start": s.start, "end": s.end, "entity": s.entity, "types": s.types}
                for s in piece.spans
            ]
            sys.stdout.write(json.dumps({"text": piece.text, "spans": spans}) + "\n")


def print_coloured(corpus: Corpus, limit: int) -> None:
    """Prints each span as `[name|type]`, so that it is visible without colour too."""
    console = Console(highlight=False)
    for label, pieces in decoded_rows(corpus, limit):
        console.rule(label)
        for piece in pieces:
            line, position, text = Text(), 0, printable(piece.text, keep="\n\t")
            for span, colour in zip(piece.spans, itertools.cycle(_COLOURS)):
                line.append(text[position : span.start])
                line.append("[", "dim").append(text[span.start : span.end], f"bold {colour}")
                line.append("".join(f"|{printable(name)}" for name in span.types) + "]", "dim")
                position = span.end
            console.print(line.append(text[position:]), end="\n\n", soft_wrap=True)
