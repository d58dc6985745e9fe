"""Prints a corpus's rows as text: in colour, or as JSON Lines that the `text` command reads."""

import itertools
import json
import sys
from collections.abc import Iterator
from pathlib import Path

from rich.console import Console
from rich.text import Text

from data_prep.common.plain_text import printable
from data_prep.corpus import DOCUMENTS, Corpus, decoding
from data_prep.documents.document import Document

_COLOURS = ("cyan", "green", "magenta", "yellow", "blue", "red")


def decoded_rows(path: str, limit: int | None) -> Iterator[tuple[str, list[Document]]]:
    """Yields a label and the pieces of each row, or each document that a `teach` run has kept."""
    if not Path(path, DOCUMENTS).expanduser().is_file():
        return itertools.islice(decoding.rows(Corpus(path)), limit)
    return ((printable(each.source), [each]) for each in decoding.stored(path)[:limit])


def print_json(path: str, limit: int | None) -> None:
    for _, pieces in decoded_rows(path, limit):
        for piece in pieces:
            spans = [
                {"start": s.start, "end": s.end, "entity": s.entity, "types": s.types}
                for s in piece.spans
            ]
            sys.stdout.write(json.dumps({"text": piece.text, "spans": spans}) + "\n")


def print_coloured(path: str, limit: int) -> None:
    """Prints each span as `[name|type]`, so that it is visible without colour too."""
    console = Console(highlight=False)
    for label, pieces in decoded_rows(path, limit):
        console.rule(Text(label))
        for piece in pieces:
            line, position, text = Text(), 0, printable(piece.text, keep="\n\t")
            for span, colour in zip(piece.spans, itertools.cycle(_COLOURS)):
                line.append(text[position : span.start])
                line.append("[", "dim").append(text[span.start : span.end], f"bold {colour}")
                line.append("".join(f"|{printable(name)}" for name in span.types) + "]", "dim")
                position = span.end
            console.print(line.append(text[position:]), end="\n\n", soft_wrap=True)
