"""The common form of all input: plain text with spans."""

import msgspec

# Where a span came from. A corpus stores this list, so it can grow without a new format.
SOURCES = ("anchor", "title", "repeat", "given", "name", "two_hop", "alias", "auto")


class Span(msgspec.Struct, frozen=True, gc=False):
    """A mention of an entity, at `text[start:end]`."""

    start: int
    end: int
    entity: str
    types: tuple[str, ...] = ()
    source: str = "given"


class Article(msgspec.Struct):
    """A document, which stays within one split. Its spans are sorted and do not overlap."""

    text: str
    spans: list[Span]
