"""Joins a PDF's lines into blocks, without page numbers, line numbers and running headers."""

import bisect
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pypdfium2

from data_prep.documents import doubts, sentences
from data_prep.documents.document import Block
from data_prep.documents.formats import grids, pdf_lines
from data_prep.documents.formats.pdf_lines import Cell, Line
from data_prep.documents.skipping import NotReadError

_PAGE_NUMBER = re.compile(r"\W*(page |p\. ?)?(\d+|[ivx]+)( ?(of|/) ?\d+)?\W*", re.IGNORECASE)
_ENDED = re.compile(r"""[.!?:。！？]["'”’»)\]⁰¹²³⁴⁵⁶⁷⁸⁹]*$""")
_BULLET = re.compile(r"[•◦▪■●‣\uf0b7\uf0a7\ufffd](?: |$)")
_NUMBERED = re.compile(r"(\(?\w{1,2}[.)]|[-–*])( |$)")
_CAPTION = re.compile(r"(Fig(ure|\.)|Table) ?\d+[.:]")
_OCR = "add its text with an OCR program, such as ocrmypdf"


def read(path: Path) -> tuple[str, Iterator[Block]]:
    try:
        with path.open("rb") as file, pypdfium2.PdfDocument(file) as document:
            document.init_forms()
            title, pages = document.get_metadata_value("Title"), []
            for page in document:
                pages.append(pdf_lines.of_page(page))
                page.close()
    except pypdfium2.PdfiumError as error:
        if "password" in str(error).lower():
            raise NotReadError("encrypted", "save a copy without a password") from error
        raise
    return title if title.lower() != "untitled" else "", _blocks(pages)


def _blocks(pages: list[tuple[list[Line], bool]]) -> Iterator[Block]:
    """If some pages are scanned, it raises after the last block."""
    bodies = [list(_without_line_numbers(own)) for own in _without_margins([x for x, _ in pages])]
    if not any(bodies):
        raise NotReadError("scanned, or without text", _OCR)
    sizes = Counter[float]()
    for line in itertools.chain(*bodies):
        sizes[round(line.size, 1)] += len(line.text)
    text = "\n".join(line.text for body in bodies for line in body).lower()
    words = set(re.findall(r"\w+(?:-\w+)*", re.sub(r"\b\w+-\n\w+", "", text)))
    parts = (part for body in bodies for part in _parts(body))
    for each in _rejoined(parts, usual := sizes.most_common(1)[0][0]):
        yield each if isinstance(each, Block) else _block(each, usual, words)
    if scanned := sum(has and not body for (_, has), body in zip(pages, bodies, strict=True)):
        raise NotReadError(f"scanned in part: {scanned} of {len(pages)} pages have no text", _OCR)


def _without_margins(pages: list[list[Line]]) -> list[list[Line]]:
    """A header comes again in the margin, unchanged but for a number that counts the pages."""

    def forms(line: Line, page: int) -> set[str]:
        numbers = [] if _ENDED.search(line.text) else list(re.finditer(r"\d{1,5}", line.text))[:9]
        counted = (
            f"{x.string[: x.start()]}#{int(x[0]) - page}#{x.string[x.end() :]}" for x in numbers
        )
        return {line.text, *counted} if line.is_in_margin else set()

    on_page = ({form for line in own for form in forms(line, n)} for n, own in enumerate(pages))
    counts = Counter(itertools.chain(*on_page))

    def is_running(line: Line, page: int) -> bool:
        is_number = line.is_in_margin and _PAGE_NUMBER.fullmatch(line.text)
        return bool(is_number) or any(counts[form] > 1 for form in forms(line, page))

    return [[line for line in own if not is_running(line, n)] for n, own in enumerate(pages)]


def _without_line_numbers(page: list[Line]) -> Iterator[Line]:
    """Line numbers count up at one end of the lines, beside sentences that run on past them."""
    cuts: dict[int, str] = {}
    for form in r"^(\d{1,5})(?: |$)", r" (\d{1,5})$":
        found = [(n, x) for n, line in enumerate(page) if (x := re.search(form, line.text))]
        for step in 1, 5:  # every line has one, or every fifth
            offsets = Counter(int(x[1]) - n for n, x in found if int(x[1]) % step == 0)
            own = [(n, x) for n, x in found if offsets[int(x[1]) - n] > 2 and int(x[1]) % step == 0]
            rests = [re.sub(form, "", page[n].text) for n, _ in own]
            if any(each[:1].islower() for each in rests) and all(
                len(page[n].cells) < 3 for n, _ in own
            ):
                cuts |= {n: form for n, _ in own}
    for number, line in enumerate(page):
        if number not in cuts:
            yield line
        elif text := re.sub(cuts[number], "", line.text):
            yield line._replace(cells=[Cell(text, line.cells[0].left, line.cells[-1].right)])


def _parts(page: list[Line]) -> Iterator[list[Line] | Block]:
    """Yields the page's paragraphs as lists of lines, and the rows of its tables."""
    page = list(map(_with_bullet, page))
    for is_wide, group in itertools.groupby(page, lambda line: len(line.cells) > 1):
        lines = list(group)
        if not is_wide or len(lines) == 1:
            yield from _paragraphs(lines)
            continue
        columns, grid = max((each.cells for each in lines), key=len), []
        starts = [(one.right + other.left) / 2 for one, other in itertools.pairwise(columns)]
        for line in lines:
            grid.append([""] * len(columns))
            for text, left, right in line.cells:
                at = bisect.bisect(starts, (left + right) / 2)
                grid[-1][at] += doubts.LAYOUT * bool(grid[-1][at]) + text
        cells = [each for line in lines for each in line.cells]
        if sum(len(each.text.split()) > 3 for each in cells) > 0.75 * len(
            cells
        ):  # columns of prose
            for at, (_, left, right) in enumerate(columns):
                own = ((line, row[at]) for line, row in zip(lines, grid, strict=True) if row[at])
                yield from _paragraphs(
                    [x._replace(cells=[Cell(text, left, right)]) for x, text in own]
                )
        else:
            yield from grids.rows(grid, lines[0].is_bold and not lines[1].is_bold)


def _with_bullet(line: Line) -> Line:
    """A bullet or a number in front of an item is not a column."""
    first, *rest = line.cells
    if len(rest) == 1 and any(x.fullmatch(first.text) for x in (_BULLET, _NUMBERED)):
        return line._replace(cells=[Cell(line.text, first.left, rest[0].right)])
    return line


def _paragraphs(lines: list[Line]) -> Iterator[list[Line]]:
    start = 0
    for n, (line, following) in enumerate(itertools.pairwise(lines), 1):
        drop = (line.baseline - following.baseline) / line.size
        near = lines[max(n - 4, 0) : n + 3]
        edge = max(x.cells[-1].right for x in near if x.cells[0].left < line.cells[-1].right)
        first_word = len(following.text.split()[0]) + 2
        is_full = line.cells[-1].right + first_word * 0.6 * line.size > edge
        is_next = 0 < drop < (1.7 if _ENDED.search(line.text) else 3.2)
        if not (is_next and _is_alike(line, following) and (is_full or _goes_on(line, following))):
            yield lines[start:n]
            start = n
    yield lines[start:]


def _is_alike(line: Line, following: Line) -> bool:
    is_item = _BULLET.match(following.text) or (
        _NUMBERED.match(following.text) and (_ENDED.search(line.text) or _NUMBERED.match(line.text))
    )
    is_heading = line.is_bold != following.is_bold and not _goes_on(line, following)
    is_same = abs(line.size - following.size) < 0.08 * line.size
    return is_same and line.is_turned == following.is_turned and not (is_item or is_heading)


def _goes_on(line: Line, following: Line) -> bool:
    return sentences.is_unfinished(line.text, following.text, "en")


def _rejoined(parts: Iterator[list[Line] | Block], usual: float) -> Iterator[list[Line] | Block]:
    """Joins a sentence that goes on in the next column or page, past footnotes and captions."""
    held: list[Line] = []
    aside: list[list[Line] | Block] = []
    for part in parts:
        is_open = bool(held) and not _ENDED.search(held[-1].text)
        if isinstance(part, Block) or (
            is_open
            and (
                part[0].size < 0.92 * min(usual, held[-1].size)
                or part[0].is_turned
                or _CAPTION.match(part[0].text)
            )
        ):
            aside.append(part)
        elif (
            is_open
            and _is_alike(held[-1], part[0])
            and (_goes_on(held[-1], part[0]) or _breaks_off(held, part))
        ):
            held += part
        else:
            yield from filter(None, [held, *aside])
            held, aside = part, []
    yield from filter(None, [held, *aside])


def _breaks_off(held: list[Line], part: list[Line]) -> bool:
    """A long last line that ends no sentence, and then text that starts higher up."""
    return len(held[-1].text.split()) > 5 and part[0].baseline >= held[-1].baseline


def _block(lines: list[Line], usual: float, words: set[str]) -> Block:
    """The document's other `words` tell whether a hyphen at a line's end belongs to the word."""

    def join(found: re.Match[str]) -> str:
        left, right = found[1].lower(), found[2].lower()
        is_compound = f"{left}-{right}" in words or {left, right} <= words
        is_split = found[1].isalpha() and found[2].islower() and not is_compound
        return found[1] + ("" if is_split or left + right in words else "-") + found[2]

    text = re.sub("\xad\n?", "", "\n".join(each.text for each in lines))
    text = re.sub(r"\b(\w+)-\n(\w+)", join, text).replace("\n", " ")
    if bullet := _BULLET.match(text):
        return Block(text[bullet.end() :], "item", 1)
    is_larger = lines[0].size > 1.1 * usual
    if (is_larger or lines[0].is_bold) and len(lines) < 3 and not _ENDED.search(text):
        return Block(text, "heading", 1 if lines[0].size > 1.4 * usual else 2 if is_larger else 3)
    return Block(text)
