"""What every reader gives: plain text with its source, its structure and its spans."""

import bisect
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import msgspec

from data_prep.documents import sentences

# Where a span came from. A corpus stores this list, so it can grow without a new format.
SOURCES = ("anchor", "title", "repeat", "given", "name", "two_hop", "alias", "auto")


class Span(msgspec.Struct, frozen=True, gc=False):
    """A mention of an entity, at `text[start:end]`."""

    start: int
    end: int
    entity: str
    types: tuple[str, ...] = ()
    source: str = "given"

    def moved(self, by: int) -> "Span":
        return Span(self.start + by, self.end + by, self.entity, self.types, self.source)


class Cell(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    text: str
    row: str = ""  # its row's heading
    column: str = ""  # its column's heading, if the table has a header


class Block(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """A paragraph, a heading, a list's item, a table's row, code, or a field of front matter."""

    text: str
    kind: Literal["paragraph", "heading", "item", "row", "code", "field"] = "paragraph"
    level: int = 0  # of a heading or an item, from 1
    lead_in: str = ""  # of an item: the item above it, or the sentence before its list
    cells: tuple[Cell, ...] = ()
    label: str = ""  # of the tabs and boxes that it is in


class Section(NamedTuple):
    headings: tuple[str, ...]  # its own heading, after those that it lies under
    blocks: list[Block]


class Sentence(NamedTuple):
    text: str
    spans: list[Span]  # with offsets in this text
    block: Block
    headings: tuple[str, ...]  # and its block's label


class Document(msgspec.Struct, omit_defaults=True):
    """Its spans are sorted and do not overlap. Its blocks, if it has any, are its lines of text."""

    text: str
    spans: list[Span] = []
    source: str = ""  # the file
    title: str = ""
    blocks: list[Block] = []

    @classmethod
    def of_blocks(cls, blocks: Iterable[Block], source: str = "", title: str = "") -> "Document":
        blocks = list(blocks)
        return cls("\n".join(each.text for each in blocks), [], source, title, blocks)

    def sections(self) -> list[Section]:
        found, above = [Section((), [])], list[Block]()
        for block in self.blocks or [Block(self.text)]:
            if block.kind == "heading":
                above = [*(each for each in above if each.level < block.level), block]
                found.append(Section(tuple(each.text for each in above), []))
            found[-1].blocks.append(block)
        return [each for each in found if each.blocks]

    def sentences(self, language: str = "en") -> Iterator[Sentence]:
        """Yields all of the text but its white space. No sentence ends inside a span."""
        starts, at = [span.start for span in self.spans], 0
        for headings, blocks in self.sections():
            for block in blocks:
                first, above = None, (*headings, block.label) if block.label else headings
                for start, end in bounds_of(block, language):
                    first, last = at + start if first is None else first, at + end
                    own = self.spans[
                        bisect.bisect_left(starts, first) : bisect.bisect_left(starts, last)
                    ]
                    if not own or own[-1].end <= last or end == len(block.text.rstrip()):
                        spans = [each.moved(-first) for each in own if each.end <= last]
                        yield Sentence(self.text[first:last], spans, block, above)
                        first = None
                at += len(block.text) + 1


def bounds_of(block: Block, language: str) -> list[tuple[int, int]]:
    """Returns the ranges of a block's sentences. A heading or a row means little in pieces."""
    if block.kind in ("heading", "row", "field"):
        return [(0, len(block.text))]
    return sentences.bounds(block.text, language)
