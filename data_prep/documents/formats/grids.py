"""Turns the cells of a table into rows of text in which each value stays in its column."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from data_prep.documents.document import Block, Cell
from data_prep.tables import key

_EMPTY = "–"
_NUMBER = re.compile(r"\W{0,3}\d")


def rows(grid: Sequence[Sequence[str]], header_rows: int = 0) -> list[Block]:
    """Below a header, a row reads `Drug: Heparin; Use: clots`. Without one, `Heparin; –; clots`."""
    grid = [cells for cells in grid if any(cells)]
    count = header_rows if header_rows < len(grid) else 0
    count = count or _starts_with_header(grid) or bool(grid[1:] and is_of_triples(grid[0]))
    width = max(map(len, grid[:count]), default=0)
    above = ((cells[n] for cells in grid[:count] if cells[n : n + 1]) for n in range(width))
    columns = [", ".join(filter(None, dict.fromkeys(each))) for each in above]
    found, group = [], ""
    for cells in grid[count:]:
        row = _row(cells, columns if cells[1:] else [])
        if not cells[1:]:  # one cell across the table may name the rows below it
            group = f"{cells[0]}; " * (len(cells[0]) < 40 and not cells[0].endswith("."))
        found.append(replace(row, text=group * bool(cells[1:]) + row.text))
    return found


def rows_below_titles(grid: Sequence[Sequence[str]], header_rows: int = 0) -> list[Block]:
    """Like `rows`, for a table that may open with rows of a single text."""
    filled = [cells for cells in grid if any(cells)]
    count = next((n for n, cells in enumerate(filled) if sum(map(bool, cells)) > 1), 0)
    titles = [Block(max(cells)) for cells in filled[:count]]
    return titles + rows(filled[count:], max(header_rows - count, 0))


def of_sheet(grid: Sequence[Sequence[str]]) -> list[Block]:
    """Below any title, a first row of words is the header. With two columns, it may be a pair.

    Where a heading comes twice, as a merged one does, the next row belongs to the header too.
    """
    filled = [cells for cells in grid if any(cells)]
    at = next((n for n, cells in enumerate(filled) if sum(map(bool, cells)) > 1), 0)
    top, *below = filled[at:] or [[]]
    is_header = len(top) > 2 and all(top[1:]) and not any(map(_NUMBER.match, top))
    is_double = len(set(top)) < len(top) and below[1:] and all(below[0][1:])
    is_double = is_double and len(set(zip(top, below[0], strict=False))) == len(top)
    return rows_below_titles(filled, is_header and at + 1 + bool(is_double))


def is_of_triples(headings: Iterable[str]) -> bool:
    keys = {key(each) for each in headings}
    return keys >= {"subject", "object"} and not keys.isdisjoint(("relation", "predicate"))


def _starts_with_header(grid: Sequence[Sequence[str]]) -> bool:
    """Words stand above a column of numbers. With two columns, that may be a list of pairs."""
    top = grid[0] if grid[1:] else []
    if len(top) < 3 or any(map(_NUMBER.match, top)) or not all(top[1:]):
        return False
    below = ([cells[n] for cells in grid[1:] if any(cells[n : n + 1])] for n in range(len(grid[0])))
    return any(column and all(map(_NUMBER.match, column)) for column in below)


def _row(texts: Sequence[str], columns: list[str]) -> Block:
    cells = [
        Cell(text, texts[0] if n else "", columns[n] if n < len(columns) else "")
        for n, text in enumerate(texts)
    ]
    if columns:
        parts = [f"{x.column}: {x.text}" if x.column else x.text for x in cells if x.text]
    else:
        parts = [each.text or _EMPTY for each in cells]
    while parts[-1] == _EMPTY and parts[1:]:
        parts.pop()
    return Block("; ".join(parts), "row", cells=tuple(each for each in cells if each.text))
