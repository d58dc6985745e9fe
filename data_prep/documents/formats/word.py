"""Reads Word files with mammoth, after rewriting what it would pass over or show wrongly."""

import io
import itertools
import re
import zipfile
from pathlib import Path
from typing import Any

import mammoth
from lxml import etree
from mammoth.docx.dingbats import dingbats

from data_prep.documents import doubts
from data_prep.documents.document import Block
from data_prep.documents.formats import html, packages, scripts

_PARTS = re.compile(r"word/(document\d*|footnotes|endnotes)\.xml")
_STYLE_MAP = "p[style-name='Title'] => h1:fresh"
_HIDING = "vanish", "strike", "dstrike"
_PLAIN_MATH = {"oMath", "r", "t", "rPr", "sSup", "sSub", "e", "sup", "sub", "sSupPr", "sSubPr"}
_DRAWN_FIELD = re.compile(r"\s*(EQ|SYMBOL|FORMDROPDOWN)\b")  # its result is not stored as text
_IGNORED = re.compile(r"An unrecognised element was ignored: (?:\{.*\}|\w+:)?(\w+)")

Properties = dict[str, Any]  # a run's, by the name of their element


def read(path: Path) -> tuple[str, list[Block]]:
    with packages.opened(path) as package:
        converted = _convert(package, set())
        # What mammoth warns that it has ignored is marked as a doubt, in a second pass.
        warnings = (_IGNORED.match(each.message) for each in converted.messages)
        if ignored := {found[1] for found in warnings if found}:
            converted = _convert(package, ignored)
    return "", html.blocks(converted.value)


def _convert(package: zipfile.ZipFile, ignored: set[str]) -> Any:
    names, styles = package.namelist(), {}
    if "word/styles.xml" in names:
        found = packages.xml(package, "word/styles.xml").iter("{*}style")
        styles = {_value(each, "styleId"): each for each in found}
    with zipfile.ZipFile(rewritten := io.BytesIO(), "w") as target:
        for name in (each for each in names if each.endswith((".xml", ".rels"))):
            content = package.read(name)
            if _PARTS.fullmatch(name):
                content = etree.tostring(_Part(packages.xml(package, name), styles).fixed(ignored))
            target.writestr(name, content)
    picture = lambda _: [mammoth.html.element("img")]  # noqa: E731
    options = {"style_map": _STYLE_MAP, "include_embedded_style_map": False}
    return mammoth.convert_to_html(rewritten, convert_image=picture, **options)


class _Part:
    def __init__(self, root: Any, styles: dict[str, Any]) -> None:
        self.root, self.styles, self.w = root, styles, f"{{{etree.QName(root).namespace}}}"

    def fixed(self, ignored: set[str]) -> Any:
        w = self.w
        for each in list(self.root.iter("{*}oMath")):
            self._replace(each, self._formula(each))
        for each in self.root.iter(f"{w}fldSimple", f"{w}dir", f"{w}bdo", "{*}oMathPara"):
            each.tag = f"{w}smartTag"  # which mammoth reads through
        for each in self.root.iter(f"{w}cr", f"{w}br", f"{w}ptab"):
            is_line = each.tag != f"{w}ptab" and _value(each, "type") in ("", "textWrapping")
            each.tag = f"{w}br" if is_line else f"{w}tab"
        for each in self.root.iter(f"{w}gridBefore"):  # the row starts in a later column
            row = each.getparent().getparent()
            row[1:1] = [etree.Element(f"{w}tc") for _ in range(min(int(_value(each)), 63))]
        for each in self.root.iterfind(f".//{w}pPr/{w}framePr[@{w}dropCap='drop']"):
            initial = each.getparent().getparent()  # it has a paragraph of its own
            for paragraph in initial.xpath("following-sibling::*[1]"):
                paragraph[:0] = initial.findall(f"{w}r")
        for each in list(self.root.iter(f"{w}instrText", f"{w}altChunk", f"{w}sdt")):
            is_prompt = each.find(f"{w}sdtPr/{w}showingPlcHdr") is not None
            if is_prompt or each.tag == f"{w}altChunk" or _DRAWN_FIELD.match(each.text or ""):
                self._replace(each, [self._run(doubts.UNREAD)])
        for run in list(self.root.iter(f"{w}r")):
            self._fix_run(run)
        for paragraph in self._unclear():
            paragraph.append(self._run(doubts.LAYOUT))
        drawn = f"{w}object", f"{w}drawing"
        for each in list(self.root.iter(*drawn, *(f"{{*}}{name}" for name in ignored))):
            is_box = each.tag == drawn[1] and each.find("{*}inline") is None  # it floats
            if not is_box and (each.tag in drawn or "".join(each.itertext()).strip()):
                self._replace(each, [self._run(doubts.OBJECT)])
        return self.root

    def _unclear(self) -> list[Any]:
        """Returns the paragraphs of tables that are made with tabs, or that hold other tables."""
        w, found = self.w, []

        def columns(paragraph: Any) -> list[str]:
            parts = paragraph.iterfind(f".//{w}r/*")
            text = "".join("\t" if x.tag == f"{w}tab" else x.text or "" for x in parts)
            return text.lstrip().split("\t")

        for is_tabbed, group in itertools.groupby(
            self.root.iter(f"{w}p"), lambda x: any(columns(x)[1:])
        ):
            own = list(group)
            if is_tabbed and own[1:] and any(sum(map(bool, columns(x))) > 2 for x in own):
                found += own
        for table in self.root.iter(f"{w}tbl"):
            rows = table.findall(f"{w}tr")
            is_grid = len(rows) > 1 and len(rows[0].findall(f"{w}tc")) > 1
            if is_grid and table.find(f".//{w}tbl") is not None:
                found += (each for each in table.iter(f"{w}p") if any(columns(each)))
        return found

    def _fix_run(self, run: Any) -> None:
        own = self._properties(run)
        if any(name in own and _value(own[name]) not in ("0", "false", "off") for name in _HIDING):
            run[:] = run.findall(f"{self.w}fldChar")  # a field must still open and close
            return
        shift = re.match(r"-?[3-9]|-?\d\d", _value(own.get("position")))  # in half points
        place = ("subscript" if "-" in shift[0] else "superscript") if shift else None
        if place := place or _value(own.get("vertAlign")):
            self._set_place(run, place)
        font = _value(own.get("rFonts"), "ascii").removesuffix("MT")
        for text in run.iterchildren(f"{self.w}t") if (font, 0x61) in dingbats else ():
            text.text = "".join(scripts.glyph(font, ord(each)) for each in text.text or "")
        for symbol in run.iterchildren(f"{self.w}sym"):
            code = int(_value(symbol, "char") or "0", 16)
            symbol.tag, symbol.text = f"{self.w}t", scripts.glyph(_value(symbol, "font"), code)
        is_on_page = not any(True for _ in run.iterancestors("{*}tc", "{*}txbxContent"))
        grounds = own.get("shd"), run.getparent().find("{*}pPr/{*}shd")
        fills = {_value(each, "fill") for each in grounds} - {"", "auto", "FFFFFF"}
        is_shaded = fills or "highlight" in own
        is_white = _value(own.get("color")).upper() == "FFFFFF" and is_on_page and not is_shaded
        if (is_white or _value(own.get("sz")) in ("1", "2")) and run.findtext("{*}t", "").strip():
            run.append(self._run(doubts.STRUCK))

    def _properties(self, run: Any) -> Properties:
        """Returns the paragraph style's, overridden by the character style's and the run's own."""
        paragraph = next(run.iterancestors(f"{self.w}p"), run)
        holders = [run]
        for style in run.find("{*}rPr/{*}rStyle"), paragraph.find("{*}pPr/{*}pStyle"):
            while (found := self.styles.get(_value(style))) is not None and found not in holders:
                holders.append(found)
                style = found.find("{*}basedOn")
        elements = (each for holder in reversed(holders) for each in holder.iterfind("{*}rPr/*"))
        return {etree.QName(each).localname: each for each in elements}

    def _formula(self, formula: Any) -> list[Any]:
        """Returns runs for one line of symbols, which may have exponents or indices."""
        etree.strip_elements(formula, f"{self.w}del")
        math = [each for each in formula.iter() if each.prefix == formula.prefix]
        styling = {"ctrlPr", "sty", "nor", "scr"}
        if not {etree.QName(each).localname for each in math} <= _PLAIN_MATH | styling:
            return [self._run(doubts.FORMULA)]
        runs = []
        for text in formula.iter("{*}t"):
            runs.append(self._run(text.text or ""))
            if places := [x.tag[-3:] for x in text.iterancestors("{*}sup", "{*}sub")]:
                self._set_place(runs[-1], "superscript" if places[0] == "sup" else "subscript")
            if places[1:]:
                return [self._run(doubts.FORMULA)]
        return runs

    def _run(self, text: str) -> Any:
        run = etree.Element(f"{self.w}r")
        etree.SubElement(run, f"{self.w}t").text = text
        return run

    def _set_place(self, run: Any, place: str) -> None:
        if (properties := run.find(f"{self.w}rPr")) is None:
            run.insert(0, properties := etree.Element(f"{self.w}rPr"))
        properties.insert(0, etree.Element(f"{self.w}vertAlign", {f"{self.w}val": place}))

    def _replace(self, element: Any, runs: list[Any]) -> None:
        element.clear()
        element.tag = f"{self.w}smartTag"
        element.extend(runs)


def _value(element: Any, name: str = "val") -> str:
    return "" if element is None else element.get(f"{{{etree.QName(element).namespace}}}{name}", "")
