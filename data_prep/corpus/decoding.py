"""Reads a stored corpus back as Documents: one for each article's piece of a row."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np
import tokenizers
from tokenizers.decoders import DecodeStream

from data_prep.common.errors import UserError
from data_prep.corpus import DOCUMENTS, SPLITS, TOKENIZER, Corpus, Record
from data_prep.documents.document import Document, Span


def stored(folder: str) -> list[Document]:
    """Returns the documents that a `teach` run has kept."""
    file = Path(folder, DOCUMENTS).expanduser()
    try:
        return msgspec.json.Decoder(Document).decode_lines(file.read_bytes())
    except msgspec.DecodeError as error:
        raise UserError(f"{file} is damaged ({error}). Restore it.") from error


def rows(
    corpus: Corpus, splits: tuple[str, ...] = SPLITS, step: int = 1
) -> Iterator[tuple[str, list[Document]]]:
    """Yields a label and the documents of every `step`th row."""
    manifest, entities = corpus.manifest, corpus.entities()
    file = corpus.path / TOKENIZER / "tokenizer.json"  # without transformers, which is slow
    tokenizer = tokenizers.Tokenizer.from_str(file.read_bytes().decode())
    before, after = map(len, manifest.frame)

    def document(record: Record, segment: int) -> Document:
        places = np.flatnonzero(record["segments"] == segment)
        places, stream = (
            places[before : len(places) - after],
            DecodeStream(skip_special_tokens=False),
        )
        pieces = [
            stream.step(tokenizer, token) or "" for token in record["tokens"][places].tolist()
        ]
        text, spans, end = "".join(pieces), [], 0
        pairs = zip(record["span_ids"][places].tolist(), pieces, strict=True)
        for number, group in itertools.groupby(pairs, lambda pair: pair[0]):
            name = "".join(piece for _, piece in group)
            end += len(name)
            if number >= 0 and name.strip():
                entity, kind, source = (
                    record[f"span_{x}"][number] for x in ("entities", "types", "sources")
                )
                types = (manifest.types[kind],) if kind >= 0 else ()
                spans.append(
                    Span(
                        end - len(name.lstrip()),
                        end,
                        entities[entity],
                        types,
                        manifest.sources[source],
                    )
                )
        return Document(text, spans, str(corpus.path))

    for split in splits:
        stored = corpus.rows(split)
        for index in range(0, len(stored), step):
            record = stored.record(index)
            segments = range(1, record["segments"].max() + 1)
            yield f"{split} row {index}", [document(record, segment) for segment in segments]
