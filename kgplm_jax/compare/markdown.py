"""A table as Markdown that also lines up in a terminal. All that it is given is plain text."""

import re
from dataclasses import dataclass

from rich.cells import cell_len

from kgplm_jax.display import printable

# An underscore within a word is no markup. The last three would become links.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#^]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|@(?!\d)")


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]
    labels: int = 1  # the first columns; those after them hold numbers

    def __str__(self) -> str:
        grid = [[escape(cell) or "-" for cell in row] for row in (self.header, *self.rows)]
        widths = [max(3, *map(cell_len, column)) for column in zip(*grid, strict=True)]
        rule = ["-" * (width - 1) + "-:"[at >= self.labels] for at, width in enumerate(widths)]
        lines = [self._line(row, widths) for row in (grid[0], rule, *grid[1:])]
        notes = [f"- {escape(note)}" for note in self.notes]
        blocks = [f"## {escape(self.title)}", "\n".join(lines), "\n".join(notes)]
        return "\n\n".join(filter(None, blocks))

    def _line(self, row: list[str], widths: list[int]) -> str:
        cells = []
        for at, (cell, width) in enumerate(zip(row, widths, strict=True)):
            padding = " " * (width - cell_len(cell))
            cells.append(cell + padding if at < self.labels else padding + cell)
        return f"| {' | '.join(cells)} |"


def escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(printable(text).split()))
