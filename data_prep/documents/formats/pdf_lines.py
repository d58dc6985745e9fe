"""Finds the lines of text that a PDF's page shows, from PDFium's characters and their places."""

import ctypes
import itertools
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium

from data_prep.documents import doubts
from data_prep.documents.formats import scripts

Box = tuple[float, float, float, float]  # left, bottom, right, top

_COMBINING = "\u0308\u0301\u0300\u0302\u0303\u030c\u0306\u030a\u0327\u0307\u0304\u030b"
_ACCENTS = dict(zip("¨´`ˆ˜ˇ˘˚¸˙¯˝", _COMBINING, strict=True))
_CELL_GAP, _BARE_GAP = 1.5, 1.1  # in font sizes. A typed space may be stretched; a bare gap is not.
_BAND = 8  # in points: boxes are found by the bands of the page that they cross


class Glyph(NamedTuple):
    """Its place is measured along its own line, so turned text needs no care."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    angle: int = 0
    is_bold: bool = False
    is_typed: bool = True  # PDFium adds a space where it sees a gap


class Cell(NamedTuple):
    text: str
    left: float
    right: float


class Line(NamedTuple):
    cells: list[Cell]  # the stretches of text between wide gaps
    baseline: float
    size: float
    is_bold: bool
    is_in_margin: bool
    is_turned: bool  # against most of the page's text

    @property
    def text(self) -> str:
        return " ".join(each.text for each in self.cells)


class _Boxes:
    def __init__(self, boxes: list[Box], page: Box) -> None:
        self._bands = defaultdict(list)
        for box in boxes:
            low, high = max(box[1], page[1]), min(box[3], page[3])
            for band in range(int(low // _BAND), int(high // _BAND) + 1):
                self._bands[band].append(box)

    def cross(self, x: float, low: float, high: float) -> bool:
        near = (
            box for band in {low // _BAND, high // _BAND} for box in self._bands.get(int(band), ())
        )
        return any(box[0] <= x <= box[2] and box[1] <= high and low <= box[3] for box in near)


def of_page(page: Any) -> tuple[list[Line], bool]:
    """Returns the lines in the order in which they are drawn, and whether there is a picture."""
    kinds = pdfium.FPDF_PAGEOBJ_PATH, pdfium.FPDF_PAGEOBJ_IMAGE, pdfium.FPDF_PAGEOBJ_SHADING
    drawn = [(each, each.get_bounds()) for each in page.get_objects(kinds)]
    has_picture, frame = any(each.type == kinds[1] for each, _ in drawn), page.get_bbox()
    fields, struck = _annotations(page)

    def boxes(fits: Callable[[Any, float, float], object], *more: Box) -> _Boxes:
        return _Boxes([*more, *(b for x, b in drawn if fits(x, b[2] - b[0], b[3] - b[1]))], frame)

    rules = boxes(lambda x, wide, high: high < 2.5 < wide or (high < 30 and _fill(x) == 0), *struck)
    signs = boxes(lambda x, wide, high: 3 < wide < 40 and high < 20 and not x.level)
    squares = boxes(lambda x, w, h: 7 < w < 16 and abs(w - h) < 1 and _fill(x) == 255)
    glyphs = list(_glyphs(page, boxes(lambda _, __, high: high > 4), rules, has_picture))
    angle = Counter(each.angle for each in glyphs).most_common(1)[0][0] if glyphs else 0
    low, high = sorted(_turned(x, y, angle)[1] for x, y in (frame[:2], frame[2:]))
    margin = (high - low) / 10
    return [
        Line(
            cells,
            main.baseline,
            main.size,
            all(each.is_bold for each in own if each.text != " "),
            not low + margin < main.baseline < high - margin,
            main.angle != angle,
        )
        for main, own in _merged(_stretches(glyphs), fields)
        if (cells := _cells(own, main, signs, squares))
        and (main.angle == angle or main.angle % 90 == 0)
    ], has_picture  # what is left slants across the page: a watermark


def _fill(shape: Any) -> int | None:
    """Returns a rectangle's lightness: a redaction has 0, and an empty box has 255."""
    pdfium.FPDFPath_GetDrawMode(shape, is_filled := ctypes.c_int(), ctypes.c_int())
    pdfium.FPDFPageObj_GetFillColor(shape, *(colour := [ctypes.c_uint() for _ in "rgba"]))
    *rgb, alpha = (each.value for each in colour)
    lightness = max(*rgb, 255 - alpha) if is_filled else 255
    is_placed = not shape.level  # inside a figure, its bounds are not the page's
    return lightness if is_placed and pdfium.FPDFPath_CountSegments(shape) in (4, 5) else None


def _glyphs(page: Any, grounds: _Boxes, rules: _Boxes, has_picture: bool) -> Iterator[Glyph]:
    text, frame = page.get_textpage(), page.get_bbox()
    handle, count = text.raw, text.count_chars()
    x, y, box = ctypes.c_double(), ctypes.c_double(), pdfium.FS_RECTF()
    owners = [pdfium.FPDFText_GetTextObject(handle, n) for n in range(count)]
    keys = [ctypes.addressof(each.contents) if each else 0 for each in owners]
    firsts = dict(zip(reversed(keys), range(count - 1, -1, -1), strict=True))
    styles = {key: _style(handle, n, owners[n]) for key, n in firsts.items() if key}
    # Within a figure, a clipping path has the figure's own coordinates.
    texts = page.get_objects([pdfium.FPDF_PAGEOBJ_TEXT], max_depth=1)
    frames = {ctypes.addressof(x.raw.contents): _clipped(frame, x.raw) for x in texts}
    # A scan's recognized text is drawn unseen over its picture.
    is_scan = has_picture and 2 * sum(styles[key][3] == "unseen" for key in keys if key) > count
    last = None
    for n, key in enumerate(keys):
        character = chr(min(pdfium.FPDFText_GetUnicode(handle, n), 0x10FFFF))
        if not key or character.isspace():
            if last and character not in "\r\n":
                is_typed = not pdfium.FPDFText_IsGenerated(handle, n)
                yield last._replace(text=" ", left=last.right, is_typed=is_typed)
            continue
        size, angle, is_bold, ink = styles[key]
        pdfium.FPDFText_GetCharOrigin(handle, n, x, y)
        is_white = ink == "white" and not grounds.cross(x.value, y.value, y.value + size / 2)
        left, bottom, right, top = frames.get(key, frame)
        is_off = not (left - 1 <= x.value <= right and bottom <= y.value <= top)
        if is_off or is_white or size < 2 or (ink == "unseen" and not is_scan):
            continue
        pdfium.FPDFText_GetLooseCharBox(handle, n, box)
        ends = _turned(box.left, box.bottom, angle)[0], _turned(box.right, box.top, angle)[0]
        middle = (box.left + box.right) / 2
        if character in "\x02\ufffe":  # PDFium's signs for a hyphen at a line's end
            character = "-"
        elif pdfium.FPDFText_HasUnicodeMapError(handle, n) == 1 and not " " < character < "\x7f":
            character = doubts.CHARACTER
        elif (
            ink != "white"
            and not angle
            and rules.cross(middle, y.value + 0.2 * size, y.value + 0.45 * size)
        ):
            character += doubts.STRUCK
        elif "\ufb00" <= character <= "\ufb06":
            character = unicodedata.normalize("NFKC", character)
        baseline = _turned(x.value, y.value, angle)[1]
        character = character.replace("\0", doubts.CHARACTER)
        yield (last := Glyph(character, min(ends), max(ends), baseline, size, angle, is_bold))


def _clipped(frame: Box, owner: Any) -> Box:
    """Returns the part of the page in which a piece of text can show."""
    clip, x, y = pdfium.FPDFPageObj_GetClipPath(owner), ctypes.c_float(), ctypes.c_float()
    for path in range(pdfium.FPDFClipPath_CountPaths(clip) if clip else 0):
        points = []
        for number in range(pdfium.FPDFClipPath_CountPathSegments(clip, path)):
            segment = pdfium.FPDFClipPath_GetPathSegment(clip, path, number)
            pdfium.FPDFPathSegment_GetPoint(segment, x, y)
            points.append((x.value, y.value))
        if points:
            xs, ys = zip(*points, strict=True)
            left, bottom, right, top = frame
            frame = (
                max(left, min(xs)),
                max(bottom, min(ys) - 4),
                min(right, max(xs)),
                min(top, max(ys)),
            )
    return frame


def _style(handle: Any, number: int, owner: Any) -> tuple[float, int, bool, str]:
    """Returns a character's size, angle, boldness and ink."""
    pdfium.FPDFText_GetMatrix(handle, number, matrix := pdfium.FS_MATRIX())
    size = abs(pdfium.FPDFText_GetFontSize(handle, number)) * math.hypot(matrix.c, matrix.d)
    pdfium.FPDFText_GetFillColor(handle, number, *(colour := [ctypes.c_uint() for _ in "rgba"]))
    pdfium.FPDFText_GetFontInfo(handle, number, font := ctypes.create_string_buffer(200), 200, None)
    *rgb, alpha = (each.value for each in colour)
    mode = pdfium.FPDFTextObj_GetTextRenderMode(owner)
    is_filled = mode == pdfium.FPDF_TEXTRENDERMODE_FILL
    is_unseen = mode in (pdfium.FPDF_TEXTRENDERMODE_INVISIBLE, pdfium.FPDF_TEXTRENDERMODE_CLIP)
    ink = "white" if is_filled and min(rgb) > 250 else ""
    angle = round(math.degrees(math.atan2(matrix.b, matrix.a)) / 15) * 15 % 360
    is_bold = bool(re.search(rb"(?i)bold|black|cmbx|-medi", font.value))
    return size, angle, is_bold, "unseen" if is_unseen or (is_filled and not alpha) else ink


def _turned(x: float, y: float, angle: int) -> tuple[float, float]:
    if not angle:
        return x, y
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    return x * cos + y * sin, y * cos - x * sin


def _annotations(page: Any) -> tuple[list[Glyph], list[Box]]:
    """Returns the values of a form's fields, and the boxes of what a reviewer has struck out."""
    fields, struck, box, form = [], [], pdfium.FS_RECTF(), page.formenv
    for number in range(pdfium.FPDFPage_GetAnnotCount(page)):
        note = pdfium.FPDFPage_GetAnnot(page, number)
        pdfium.FPDFAnnot_GetRect(note, box)
        if (kind := pdfium.FPDFAnnot_GetSubtype(note)) == pdfium.FPDF_ANNOT_STRIKEOUT:
            struck.append((box.left, box.bottom, box.right, box.top))
        elif kind == pdfium.FPDF_ANNOT_WIDGET:
            value = (pdfium.FPDF_WCHAR * 4096)()
            pdfium.FPDFAnnot_GetStringValue(note, b"V", value, ctypes.sizeof(value))
            role = pdfium.FPDFAnnot_GetFormFieldType(form, note) if form else -1
            if role > 0:
                pdfium.FPDFAnnot_GetFormFieldValue(form, note, value, ctypes.sizeof(value))
            text = " ".join(bytes(value).decode("utf-16-le", "replace").partition("\0")[0].split())
            if role in (pdfium.FPDF_FORMFIELD_CHECKBOX, pdfium.FPDF_FORMFIELD_RADIOBUTTON):
                text = "☒" if pdfium.FPDFAnnot_IsChecked(form, note) else doubts.UNTICKED
            height = box.top - box.bottom
            text = f" {text or doubts.OBJECT} "
            fields.append(Glyph(text, box.left, box.right, box.bottom + height / 4, height))
        pdfium.FPDFPage_CloseAnnot(note)
    return fields, struck


def _stretches(glyphs: list[Glyph]) -> Iterator[tuple[Glyph, list[Glyph]]]:
    """Yields each run of glyphs along one line, with a glyph of its main size and baseline."""
    held: list[Glyph] = []
    main = None
    for each in [*glyphs, None]:
        if main and (
            not each
            or each.angle != main.angle
            or abs(each.baseline - main.baseline) > 0.6 * max(each.size, main.size)
        ):
            counts = Counter((x.size, x.baseline) for x in held if x.size > 0.8 * main.size)
            size, baseline = counts.most_common(1)[0][0]
            yield main._replace(size=size, baseline=baseline), held
            held, main = [], None
        if each and (held or each.text != " "):
            held.append(each)
            main = each if not main or each.size > main.size else main


def _merged(
    stretches: Iterator[tuple[Glyph, list[Glyph]]], fields: list[Glyph]
) -> list[tuple[Glyph, list[Glyph]]]:
    """Puts a form's values, and words that are drawn later, into the gaps left for them."""
    found: list[tuple[Glyph, list[Glyph]]] = []
    by_height: dict[tuple[int, int], list[tuple[Glyph, list[Glyph]]]] = defaultdict(list)
    for main, own in [*stretches, *((each, [each]) for each in fields)]:
        is_field, height = own[0].text[0] == " ", round(main.baseline / 4)
        reach = 3 * main.size * is_field
        near = (each for step in (0, -1, 1) for each in by_height[main.angle, height + step][-20:])
        for other, line in near:
            is_level = is_field or abs(other.baseline - main.baseline) < 0.3 * main.size
            is_after_start = line[0].left - reach <= own[-1].right
            if is_level and is_after_start and own[0].left < line[-1].right + reach - 1:
                at = sum(each.left < own[0].left for each in line)
                value = main._replace(text=own[0].text, size=other.size, baseline=other.baseline)
                line[at:at] = [value] if is_field else own
                break
        else:
            found.append((main, own))
            by_height[main.angle, height].append(found[-1])
    return found


def _cells(glyphs: list[Glyph], main: Glyph, signs: _Boxes, squares: _Boxes) -> list[Cell]:
    def place(each: Glyph) -> int:
        shift = (each.baseline - main.baseline) / main.size
        is_small = each.size < 0.9 * main.size
        return int(math.copysign(abs(shift) > (0.1 if is_small else 0.3), shift))

    cells: list[Cell] = []
    before, script, widest = None, 0, _BARE_GAP
    middle = main.baseline + 0.2 * main.size, main.baseline + 0.5 * main.size
    glyphs = _composed(glyphs)
    for level, group in itertools.groupby(glyphs, place):
        run = list(group)
        if level:  # raised or lowered. Both at one place are a fraction, or limits.
            is_stacked = script and before and run[0].left < before.right - 0.1 * main.size
            last = cells[-1].text[-1:] if cells else ""
            text = scripts.written("".join(each.text for each in run), level > 0, last)
            is_phrase = text.strip().count(" ") > 2  # a line beside much larger text
            text += doubts.FORMULA * bool(is_stacked) + doubts.LAYOUT * is_phrase
            run = [run[0]._replace(text=text, right=run[-1].right)]
        for each in run:
            gap = max(each.left - before.right, before.left - each.right) if before else 0
            has_sign = gap > 0.5 * main.size and [  # something is drawn between two words
                signs.cross(each.left - x, *middle) for x in (-1, gap / 2, gap + 1)
            ] == [False, True, False]
            if each.text == " " or not (before and cells):
                held = cells.pop() if cells else None
                cells.append(held._replace(text=held.text + " ") if held else Cell(*each[:3]))
            elif gap > (4 if has_sign else widest) * main.size:
                cells.append(Cell(*each[:3]))
            else:
                text, left, right = cells.pop()
                text += (doubts.OBJECT if has_sign else " " * (gap > 0.25 * main.size)) + each.text
                cells.append(Cell(text, min(left, each.left), max(right, each.right)))
            before = before if each.text == " " else each
            may_stretch = each.is_typed or (before or each).text in ".:?!,"
            widest = _CELL_GAP if each.text == " " and may_stretch else _BARE_GAP
        script = level
    if _has_overlap([each for each in glyphs if not place(each) and each.text.isalnum()]):
        cells[0] = cells[0]._replace(text=cells[0].text + doubts.LAYOUT)
    if any(squares.cross(cells[0].left - n * main.size, *middle) for n in (-0.2, 0.7, 1.4)):
        cells[0] = cells[0]._replace(text=doubts.UNTICKED + cells[0].text)  # or a tick is drawn
    tidied = (x._replace(text=" ".join(re.sub("_{3,}", " ", x.text).split())) for x in cells)
    return [each for each in tidied if each.text]


def _has_overlap(glyphs: list[Glyph]) -> bool:
    """Finds text that is printed over other text. The letters of a ligature share one box."""
    pairs = itertools.pairwise(sorted(glyphs, key=lambda each: each.left))
    return any(
        one.left < other.left
        and one.right - other.left > 0.7 * (other.right - other.left) > 0.2 * other.size
        for one, other in pairs
    )


def _composed(glyphs: list[Glyph]) -> list[Glyph]:
    """Drops the second print that makes a letter bold, and puts accents on their letters."""
    found: list[Glyph] = []
    seen: dict[tuple[str, int], Glyph] = {}
    for each in glyphs:
        slot = round(each.left / 2)
        twins = (seen.get((each.text, slot + step)) for step in (0, -1, 1))
        shifts = (abs(x.left - each.left) + abs(x.baseline - each.baseline) for x in twins if x)
        if any(0 < shift < 0.1 * each.size for shift in shifts):
            continue
        seen[each.text, slot] = each
        found.append(each)
    for accent in [each for each in found if each.text in _ACCENTS][:100]:
        middle = (accent.left + accent.right) / 2
        for n, letter in enumerate(found):
            is_letter = letter.text not in _ACCENTS and letter.text.isalpha()
            if is_letter and letter.left < middle < letter.right:
                text = letter.text.replace("ı", "i") + _ACCENTS[accent.text]
                found[n] = letter._replace(text=unicodedata.normalize("NFC", text))
                found.remove(accent)
                break
    return found
