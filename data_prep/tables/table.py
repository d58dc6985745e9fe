"""A file of rows with named fields, whatever its format."""

import ast
import contextlib
import functools
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from data_prep.common import lines, paths, progress
from data_prep.common.errors import UserError, listed
from data_prep.tables import binary, delimited, json_records, spreadsheets
from data_prep.tables.delimited import Header

GRIDS = (".csv", ".tsv", *spreadsheets.ENDINGS)
ENDINGS = (*GRIDS, *json_records.ENDINGS, ".parquet")

Row = dict[str, Any]  # by `key`. A heading that comes again is `text#2`.


@functools.lru_cache(1024)
def key(heading: str) -> str:
    """Returns `objectlabel` for `Object label`, `object_label` and `objectLabel`."""
    name = unicodedata.normalize("NFKC", heading).strip().casefold()
    return re.sub(r"\W|(?<=.)_", "", name) or name


def listed_in(cell: Any) -> Any:
    """Returns the list in a cell like `['a', 'b']`, as pandas saves one. Other cells stay."""
    if isinstance(cell, str) and re.fullmatch(r"""\s*\[(['"].*['"])?\]\s*""", cell, re.DOTALL):
        with contextlib.suppress(SyntaxError, ValueError):
            return ast.literal_eval(cell.strip())
    return cell


def free_id(number: int, given_ids: Collection[str]) -> str:
    """Returns a row's number as its id, marked if another row has that id."""
    free = str(number)
    while free in given_ids:
        free = f"#{free}"
    return free


class Table:
    """JSON and Parquet name their fields. A grid has a header, which the caller's columns find.

    That also settles the delimiter and the sheet, and passes over a title. `in_folder` says that
    the file was found in a folder or by a glob, not named.
    """

    def __init__(self, path: Path, in_folder: bool = False) -> None:
        self.path, self.in_folder, self.kind = path, in_folder, lines.kind(path)
        self.headings: dict[str, str] = {}  # as written, by key, of the rows read so far

    @property
    def stem(self) -> str:
        name = Path(paths.shown(self.path.name))
        return (name.with_suffix("") if name.suffix.lower() in lines.COMPRESSIONS else name).stem

    @functools.cached_property
    def is_grid(self) -> bool:
        if self.kind in ENDINGS and self.kind not in (".csv", ".tsv"):
            return self.kind in GRIDS
        return not re.match(r'\s*(\[\s*)?\{\s*"', lines.start(self.path))

    @functools.cached_property
    def sheets(self) -> dict[str, list[str]]:
        """The lines of each sheet that has any. A text file is one sheet."""
        if self.kind in spreadsheets.ENDINGS:
            return spreadsheets.as_csv(self.path) or {"": []}
        return {"": lines.all_lines(self.path)}

    def text(self, header: Header | None = None) -> list[str]:
        if not header and len(self.sheets) > 1:
            raise self._several_sheets(self.sheets)
        return self.sheets[header.sheet] if header else next(iter(self.sheets.values()))

    def is_empty(self) -> bool:
        if self.is_grid:
            return not any(line.strip() for text in self.sheets.values() for line in text)
        return not lines.start(self.path).strip() if self.kind != ".parquet" else not self.first()

    def candidates(self) -> Iterator[Header]:
        """Yields each of the first lines, cut at each delimiter."""
        marks = {".tsv": "\t,;|"} | dict.fromkeys(spreadsheets.ENDINGS, ",")
        for sheet, text in self.sheets.items() if self.is_grid else ():
            yield from delimited.headers(text, marks.get(self.kind, delimited.DELIMITERS), sheet)

    def header(self, columns: Collection[str] | Callable[[Header], int]) -> Header | None:
        """Returns the first line that names the most of `columns`, or that it rates best."""
        rate = columns if callable(columns) else functools.partial(self._known, columns)
        rated = [(score, each) for each in self.candidates() if (score := rate(each))]
        if not rated:
            return None
        most, best = max(rated, key=lambda pair: (pair[0], len(pair[1].headings)))
        if len(sheets := dict.fromkeys(each.sheet for score, each in rated if score == most)) > 1:
            raise self._several_sheets(sheets)
        return best

    def _known(self, columns: Collection[str], line: Header) -> int:
        count = len(set(map(key, line.headings)) & set(map(key, columns)))
        if self.kind in GRIDS:
            return count
        # This may be plain text, so the line must clearly be a header.
        is_short = all(re.fullmatch(r"[\w#-]*( \w+)?", each) for each in line.headings)
        is_first = not self.lines_above(line)
        return count if is_short and len(line.headings) > 1 and (is_first or count > 1) else 0

    def lines_above(self, header: Header | None) -> int:
        above = self.text(header)[: max(header.line - 1, 0)] if header else []
        return sum(any(map(str.isalnum, line)) for line in above)

    def rows_above(self, header: Header | None) -> int:
        """Counts rows, not titles, above the header, as in a table that was sorted with it."""
        return delimited.rows_above(self.text(header), header) if header else 0

    def rows(
        self, header: Header | None, example: str = "", fill: bool = True, **cutting: bool
    ) -> Iterator[tuple[str, Row]]:
        """Yields `("FILE, line N", row)`. A grid without a header has none.

        With `fill`, a short row gets empty cells. `cutting` is for `delimited.rows`.
        """
        if not self.is_grid:
            is_json = self.kind != ".parquet"
            found = json_records.read(self.path, example) if is_json else binary.parquet(self.path)
            for place, record in found:
                yield place, self._row(tuple(record), record.values())
        elif header:
            text, headings = self.text(header), tuple(header.headings)
            self._row(headings, ())
            if len(headings) == 1 and header.delimiter != "\t" and not cutting:
                # In a single column, a comma needs no quotation marks.
                header = header._replace(delimiter=min(",;|\x1f", key="".join(text).count))
            place = f"{self.path}{f', sheet {header.sheet}' * bool(header.sheet)}"
            unit = "row" if header.sheet else "line"
            for number, cells in delimited.rows(place, text, header, **cutting):
                more = headings[-1:] * (len(cells) - len(headings)) if cutting else ()
                cells += [""] * (len(headings) - len(cells)) * fill
                yield (
                    f"{place}, {unit} {number}",
                    self._row(headings + more, cells),
                )

    def rows_under(self, columns: Collection[str], example: str) -> Iterator[tuple[str, Row]]:
        """Like `rows`, under the header that names `columns`, none of which may come twice."""
        if header := self.header(columns):
            self.require_once(header.headings, columns)
        if count := self.rows_above(header):
            rows = f"{count} row{'s' * (count > 1)} above the header"
            progress.note(f"warning: left out {rows} of {paths.shown(self.path)}")
        return self.rows(header, example)

    def first(self, columns: Collection[str] = (), example: str = "") -> Row:
        """Returns the first row, or an empty one."""
        try:
            return next(self.rows(self.header(columns), example), ("", {}))[1]
        except UserError:
            if self.in_folder and self.kind == ".json":  # such as a model's config.json
                return {}
            raise

    def rows_or_lines(
        self, columns: Sequence[str], example: str, hint: str = ""
    ) -> Iterable[tuple[str, Row]]:
        """Like `rows_under`. Plain text, or one column without a header, is the first column."""
        if not self.is_grid or self.header(columns):
            return self.rows_under(columns, example)
        text = delimited.only_column(self.text()) if self.kind in GRIDS else self.text()
        if text is None and not self.in_folder:
            cure = f"Name the one to read `{columns[0]}` in the first line.{hint}"
            raise UserError(f"{self.path} has several columns. {cure}")
        filled = ((n, line) for n, line in enumerate(text or [], 1) if line.strip())
        return ((f"{self.path}, line {n}", {columns[0]: line}) for n, line in filled)

    def require_once(self, headings: Iterable[str], columns: Iterable[str]) -> None:
        keys = list(map(key, headings))
        for name in (each for each in columns if keys.count(key(each)) > 1):
            raise UserError(f"{self.path}: several columns are headed `{name}`; rename all but one")

    def _row(self, headings: tuple[str, ...], cells: Iterable[Any]) -> Row:
        keys = _keys(headings)
        if not keys.keys() <= self.headings.keys():
            self.headings = self.headings | keys | self.headings
        return dict(zip(keys, cells, strict=False))

    def _several_sheets(self, names: Iterable[str]) -> UserError:
        cure = "save the one to read as a file of its own, or hide the others"
        return UserError(f"{self.path} has the sheets {listed(list(names))}; {cure}")


@functools.lru_cache(256)
def _keys(headings: tuple[str, ...]) -> dict[str, str]:
    found: dict[str, str] = {}
    for number, heading in enumerate(headings, 1):
        found[f"{key(heading)}#{number}" if key(heading) in found else key(heading)] = heading
    return found
