"""Builds Markdown tables. Users' text is escaped, so it is never read as markup."""

import re
from dataclasses import dataclass

from rich.cells import cell_len

from data_prep.common.plain_text import printable

# An underscore inside a word is not markup. The last three patterns would become links.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#^]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|@(?!\d)")


@dataclass(frozen=True)
class MarkdownTable:
    """A table of plain text with a title and notes. It also lines up in a terminal."""

    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]
    labels: int = 1  # the number of leading text columns; the other columns hold numbers

    def __str__(self) -> str:
        grid = [[escape(cell) or "-" for cell in row] for row in (self.header, *self.rows)]
        notes = [f"- {escape(note)}" for note in self.notes]
        blocks = [f"## {escape(self.title)}", table(grid, self.labels), "\n".join(notes)]
        return "\n\n".join(filter(None, blocks))


def table(grid: list[list[str]], labels: int | None = None) -> str:
    """Formats `grid`, the header and the rows, whose cells are already Markdown.

    With `labels`, cells are padded: that many columns align left, and the rest align right.
    """
    rule = ["---"] * len(grid[0])
    if labels is not None:
        widths = [max(3, *map(cell_len, column)) for column in zip(*grid, strict=True)]
        rule = ["-" * (width - 1) + "-:"[at >= labels] for at, width in enumerate(widths)]

        def pad(at: int, cell: str) -> str:
            gap = " " * (widths[at] - cell_len(cell))
            return cell + gap if at < labels else gap + cell

        grid = [[pad(at, cell) for at, cell in enumerate(row)] for row in grid]
    return "\n".join(f"| {' | '.join(row)} |" for row in (grid[0], rule, *grid[1:]))


def code(value: object) -> str:
    """Returns a code span, in which Markdown reads no markup."""
    text = " ".join(printable(str(value)).split()).replace("|", "\\|")
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(printable(text).split()))
