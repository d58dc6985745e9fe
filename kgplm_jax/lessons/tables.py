"""Makes statements of a table's rows."""

import re
from collections.abc import Iterator

from data_prep.documents.document import Block, Sentence, Span
from data_prep.documents.formats import grids
from data_prep.tables import key
from kgplm_jax.lessons.statement import NAME_WORDS, MarkedSpan, Wording, wording_of


def wordings(row: Sentence, is_unique: bool) -> Iterator[Wording]:
    """Yields one for each cell, if its two headings say all about it, or else one for the row.

    `is_unique` says that no other row has the same first cell.
    """
    cells = row.block.cells
    if is_triple(row.block):
        own = {key(cell.column).replace("predicate", "relation"): cell for cell in cells}
        subject, relation, answer = (own.pop(x).text for x in ("subject", "relation", "object"))
        pieces = re.split(r"(\[[XY]\])", relation if "[Y]" in relation else f"[X] {relation} [Y].")
        names = {"[X]": MarkedSpan.name(subject), "[Y]": MarkedSpan.name(answer)}
        # Any other column may limit the fact.
        rest = "; ".join(f"{x.column}: {x.text}" for x in own.values() if x.column)
        words = (names.get(each, each.replace("_", " ")) for each in pieces if each)
        yield (*words, f" {rest}") if rest else tuple(words)
    elif is_unique and cells[1:] and all(cell.row and cell.column for cell in cells[1:]):
        first, *others = _labelled(row)
        yield from ((*first, "; ", *each) for each in others)
    else:
        yield wording_of(row.text, row.spans)


def is_triple(block: Block) -> bool:
    return grids.is_of_triples(cell.column for cell in block.cells)


def _labelled(row: Sentence) -> Iterator[Wording]:
    """Yields each cell after its column's heading. A short one that is no list is one answer."""
    at = 0
    for cell in row.block.cells:
        label = f"{cell.column}: " * bool(cell.column)
        start = row.text.find(label + cell.text, at) + len(label)
        at = start + len(cell.text)
        spans: list[Span] = [x.moved(-start) for x in row.spans if start <= x.start and x.end <= at]
        is_one = len(cell.text.split()) <= NAME_WORDS and (len(spans) < 2 or "," not in cell.text)
        value = (MarkedSpan.name(cell.text),) if is_one else wording_of(cell.text, spans)
        yield (label, *value) if label else value
