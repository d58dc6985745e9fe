"""Finds the sentences that lead up to each one, such as that before a list."""

import itertools
from collections.abc import Iterator, Sequence

from data_prep.documents.document import Sentence


def of(sentences: Sequence[Sentence]) -> Iterator[list[str]]:
    """Yields the sentences that lead up to each one.

    A list or a table has the sentence before it, and a paragraph has that only after a colon. An
    item also has the items that it lies under, and its own first sentence.
    """
    by_level: dict[int, str] = {}
    opening = ""
    for previous, sentence in itertools.pairwise([None, *sentences]):
        assert sentence
        block = sentence.block
        if not previous or previous.block is not block:
            before = previous.text if previous and previous.block.kind == "paragraph" else ""
            goes_on = previous and previous.block.kind == block.kind
            opening = sentence.text * (block.kind == "item")
            if block.kind == "item":
                outer = {n: x for n, x in by_level.items() if goes_on and n < block.level}
                by_level = outer | {block.level: block.lead_in}
            elif block.kind == "row":
                by_level = by_level if goes_on else {0: before}
            else:
                by_level = {0: before * (before.endswith(":") and block.kind != "heading")}
        yield [*by_level.values(), opening]
