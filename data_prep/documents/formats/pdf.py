"""Joins a PDF's lines into blocks, without page numbers, line numbers and running headers."""

import bisect
import itertools
import re
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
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
_NOTE = re.compile(r"(Fig(ure|\.)|Table) ?\d+[.:]|[\d¹²³⁴⁵⁶⁷⁸⁹*†]{1,2} ?[A-Z][a-z]")
_LOCK = threading.Lock()  # PDFium serves one thread at a time
_OCR = "add its text with an OCR program, such as ocrmypdf"


def read(path: Path) -> tuple[str, Iterator[Block]]:
    try:
        with _LOCK, path.open("rb") as file, pypdfium2.PdfDocument(file) as document:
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

    def body(own: list[Line], page: int) -> Iterator[Line]:
        for n, line in enumerate(own):
            near = (x for x in own[max(n - 1, 0) : n + 2] if not is_running(x, page))
            drops = (abs(x.baseline - line.baseline) / line.size for x in near)
            if not is_running(line, page) or any(0.8 < each < 1.6 for each in drops):
                yield line

    return [list(body(own, n)) for n, own in enumerate(pages)]


def _without_line_numbers(page: list[Line]) -> Iterator[Line]:
    """Line numbers count up at one end of the lines, beside sentences that run on past them."""
    cuts: dict[int, str] = {}
    for form in r"^(\d{1,5})(?: |$)", r" (\d{1,5})$":
        found = [(n, x) for n, line in enumerate(page) if (x := re.search(form, line.text))]
        for step in 1, 5:  # every line has one, or every fifth
            offsets = Counter(int(x[1]) - n for n, x in found if int(x[1]) % step == 0)
            own = [(n, x) for n, x in found if offsets[int(x[1]) - n] > 2 and int(x[1]) % step == 0]
            rests = [re.sub(form, "", page[n].text) for n, _ in own]
            text = "".join(f"{each}\n" for each in rests)
            runs_on = re.search(r"[.!?]\s", text) and re.search(r"[^.!?]\n[a-z]", text)
            if runs_on and all(len(page[n].cells) < 3 for n, _ in own):
                cuts |= {n: form for n, _ in own}
    for number, line in enumerate(page):
        if number not in cuts:
            yield line
        elif text := re.sub(cuts[number], "", line.text):
            yield line._replace(cells=[Cell(text, line.cells[0].left, line.cells[-1].right)])


def _parts(page: list[Line]) -> Iterator[list[Line] | Block]:
    """Yields the page's paragraphs as lists of lines, and the rows of its tables."""
    page = _unwrapped(map(_with_bullet, _doubting_columns(page)))
    is_wide, table, keys = [False, *(len(line.cells) > 1 for line in page), False], 1, []
    for n, line in enumerate(page):  # a bold row after a gap opens another table
        table += line.is_bold and page[n - 1].baseline - line.baseline > 3 * line.size
        keys.append(table * (is_wide[n + 1] and (is_wide[n] or is_wide[n + 2])))
    for table, group in itertools.groupby(zip(keys, page, strict=True), lambda pair: pair[0]):
        lines = [line for _, line in group]
        columns, grid = max((each.cells for each in lines), key=len), []
        starts = [(one.right + other.left) / 2 for one, other in itertools.pairwise(columns)]
        cells = [each for line in lines for each in line.cells]
        is_loose = sum(x.text.count(" ") > 7 for x in lines) > len(lines) / 2 and all(
            any(x.left < at < x.right for x in cells) for at in starts
        )  # justified prose, whose wide gaps do not line up
        if not table or len(lines) == 1 or is_loose:
            yield from _paragraphs(lines)
            continue
        for line in lines:
            grid.append([""] * len(columns))
            for text, left, right in line.cells:
                at = bisect.bisect(starts, (left + right) / 2)
                grid[-1][at] += doubts.LAYOUT * bool(grid[-1][at]) + text
        if sum(len(x.text.split()) > 3 for x in cells) > 0.75 * len(cells):  # columns of prose
            for at, (_, left, right) in enumerate(columns):
                own = ((line, row[at]) for line, row in zip(lines, grid, strict=True) if row[at])
                yield from _paragraphs(
                    [x._replace(cells=[Cell(text, left, right)]) for x, text in own]
                )
        else:
            yield from grids.rows(grid, lines[0].is_bold > lines[1].is_bold and all(grid[0][1:]))


def _doubting_columns(page: list[Line]) -> list[Line]:
    """Marks a table that is drawn column by column. Wrapped cells would fill their lines."""
    starts = [n for n in range(1, len(page)) if page[n].baseline > page[n - 1].baseline + 1]
    unclear = set[int]()
    for start in starts:
        top, size = page[start], page[start].size
        above = range(start - 1, max(start - 200, -1), -1)
        left = list(itertools.takewhile(lambda n: page[n].baseline < top.baseline + 1, above))  # noqa: B023
        levels = {round(page[n].baseline) for n in left}
        right = [
            n for n in range(start, len(page))[: len(left)] if round(page[n].baseline) in levels
        ]
        has_room = (
            page[n].cells[-1].right + (len(page[n + 1].text.split()[0]) * 0.6 + 3) * size
            < top.cells[0].left
            and page[n].text.count(" ") < 4
            for n in left[1:]
        )
        if len(right) > 2 and sum(has_room) > 0.75 * len(left[1:]):
            unclear.update(left, right)
    return [
        x._replace(cells=[y._replace(text=y.text + doubts.LAYOUT) for y in x.cells])
        if n in unclear
        else x
        for n, x in enumerate(page)
    ]


def _unwrapped(lines: Iterable[Line]) -> list[Line]:
    """Makes one line of a row whose cells wrap. They are drawn one after another."""
    found: list[Line] = []
    baseline = 0.0
    for line in lines:
        first, drop, baseline = line.cells[0], (baseline - line.baseline) / line.size, line.baseline
        low = line.baseline + 0.8 * line.size
        level = list(itertools.takewhile(lambda x: x.baseline < low, found[:-10:-1]))[::-1]  # noqa: B023
        is_left = all(x.cells[-1].right + line.size < first.left for x in level)
        if is_left and 0 < len(level) < 9 and not any(x.cells[1:] for x in level[:-1]):
            cells = [_stacked([x.cells[0] for x in level]), *level[-1].cells[1:], *line.cells]
            found[-len(level) :] = [level[-1]._replace(cells=cells)]
        elif found and 0 < drop < 1.5 and _wraps(found[-1].cells, first):
            *cells, last = found[-1].cells
            cells += [_stacked([last, first]), *line.cells[1:]]
            found[-1] = found[-1]._replace(cells=cells, baseline=min(baseline, found[-1].baseline))
        else:
            found.append(line)
    return found


def _wraps(row: list[Cell], below: Cell) -> bool:
    has_words = re.search(r"[^\W\d] [^\W\d]", row[-1].text)
    return len(row) > 1 and bool(has_words) and row[-2].right < below.left < row[-1].right


def _stacked(cells: list[Cell]) -> Cell:
    texts, lefts, rights = zip(*cells, strict=True)
    return Cell(re.sub(r"(?<=\w)- ", "-", " ".join(texts)), min(lefts), max(rights))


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
        if isinstance(part, Block) or (is_open and _is_aside(part, min(usual, held[-1].size))):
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


def _is_aside(part: list[Line], size: float) -> bool:
    """A footnote, a caption, a header or a watermark."""
    first, *rest = part
    is_label = not (rest or _ENDED.search(first.text)) and first.text.count(" ") < 7
    is_note = first.is_turned or bool(_NOTE.match(first.text))
    return not 0.92 * size <= first.size < 3 * size or is_note or (is_label and first.is_in_margin)


def _breaks_off(held: list[Line], part: list[Line]) -> bool:
    """A long last line that ends no sentence, and then text that starts higher up."""
    return sum(len(x.text.split()) for x in held[-2:]) > 5 and part[0].baseline >= held[-1].baseline


def _block(lines: list[Line], usual: float, words: set[str]) -> Block:
    """The document's other `words` tell whether a hyphen at a line's end belongs to the word."""

    def join(found: re.Match[str]) -> str:
        left, right = found[1].lower(), found[2].lower()
        is_compound = f"{left}-{right}" in words or {left, right} <= words
        is_split = found[1].isalpha() and found[2].islower() and not is_compound
        return found[1] + ("" if is_split or left + right in words else "-") + found[2]

    text = re.sub("\xad\n?", "", "\n".join(each.text for each in lines))
    text = re.sub(r"\b(\w+)-\n(\w+)", join, text).replace("\n", " ")
    text = re.sub(r"■(?=[\w■])|(?<=\w)■", doubts.CHARACTER, text)  # a font lacked the letter
    if bullet := _BULLET.match(text):
        return Block(text[bullet.end() :], "item", 1)
    is_larger = lines[0].size > 1.1 * usual
    if (is_larger or lines[0].is_bold) and len(lines) < 3 and not _ENDED.search(text):
        return Block(text, "heading", 1 if lines[0].size > 1.4 * usual else 2 if is_larger else 3)
    return Block(text)
