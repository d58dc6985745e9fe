"""Selects the running text of a page, and fixes the gaps that removed markup leaves in it."""

import html
import re

from data_prep.wikipedia.wikitext import gaps
from data_prep.wikipedia.wikitext.anchors import MARK
from data_prep.wikipedia.wikitext.marks import FORMULA, INDENT, REMOVED

_MIN_WORDS_IN_ITEM = 5
_CODE = re.compile(rf"{INDENT} *+\S[^\n]*+(?:{INDENT} *+\S[^\n]*+){{2,}}+")
_CITATION = re.compile(r"\([0-9]{4}[a-z]?\)[.,:] |ISBN\b|p\.(?:(?<=\bp\.)|(?<=\bpp\.)) ?[0-9]")
_LEFTOVER_MARKUP = re.compile(
    r"\[\[|\]\]|\{\{|\}\}|\{\||\|\}|\|\||</?ref\b|\[(?:https?:)?//|\|[\w ]{2,30}=\S"
)
_SHOWN_MARKUP = re.compile(r"</[a-z]+>|&#\w+;")
_ADDRESS = re.compile(r"https?://[^\s\x01<>\"]*[^\s\x01<>\".,;:!?)]")
_REFERENCE = re.compile(r"&(?:#[0-9]{1,8}|#[xX][0-9a-fA-F]{1,8}|[a-zA-Z][a-zA-Z0-9]{1,31});")
_NO_BREAK = re.compile("&nbsp;")  # A regex finds this twice as fast as str.replace.
_LETTER = re.compile(r"[^\W\d_]")
_PLAIN_CHARACTERS = {
    **dict.fromkeys((FORMULA, REMOVED), ""),
    **dict.fromkeys("\u00ad\u200b\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\ufeff", ""),
    **dict.fromkeys("\t\xa0\u2002\u2003\u2005\u2009\u200a\u2028\u202f\u3000", " "),
}

_SPACES = re.compile(r"   *+")
# Detects a gap: punctuation that does not follow a word, or a space after an opening bracket.
_GAP = re.compile(r'[,;:.()\]"）](?:(?<![^ ,;:(\[（].)(?<! ["(])(?<!,")|(?<=\() |(?<= ")")')
_OPENING = re.compile(r"\([ ,;:]++(?:(?:or|and|pronounced)(?= ?[,;)])[ ,;:]*+)?")
_CLOSING = re.compile(r"\)(?<=[ ,;:]\))")
_EMPTY = re.compile(r" (?:\(\(\)\)|\(\)|\[ ?\]|\"\")")
_REPAIRS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r" ,(?=[ \n,;:])", ","),
        (r" ;(?=[ \n,;:])", ";"),
        (r" \.(?=[ \n])(?! \.)(?<!\. \.)", "."),
        (r",(?<![,;:],)[,;:]++(?=[ \n])", ","),
        (r";(?<![,;:];)[,;:]++(?=[ \n])", ";"),
        (r":(?<![,;:]:)[,;:]++(?=[ \n])", ":"),
        (r",\.(?=[ \n])", "."),
        (r"\n(?:[ ,;:]|\.[ \n]|\(\))++", "\n"),
    ]
]


def paragraphs(text: str) -> list[str]:
    """Returns paragraphs and list items that read like prose, except those with broken markup."""
    found = []
    lines: list[str] = []
    text = _CODE.sub("\n", text) if "\t" in text else text
    for line in map(str.strip, (text + "\n").split("\n")):
        if line and line[0] not in "=*#:;|!" and line[:4] != "----":
            lines.append(line)
            continue
        if lines:
            found.append(" ".join(lines))
            lines = []
        if line and line[0] in "*#:;" and _reads_like_prose(item := line.lstrip("*#:; ")):
            found.append(item.replace(" : ", ": ", 1) if line[0] == ";" else item)
    return list(filter(_has_no_markup, found))


def tidy(paragraphs: list[str]) -> str:
    """Joins the paragraphs, one per line, decodes character references and fixes the gaps."""
    text = _ADDRESS.sub("", "\n".join(paragraphs))
    text = _REFERENCE.sub(_character, _NO_BREAK.sub(" ", text)) if "&" in text else text
    for character, plain in _PLAIN_CHARACTERS.items():
        if character in text:
            text = text.replace(character, plain)
    lines = map(str.strip, _SPACES.sub(" ", text).split("\n"))
    return "\n".join(filter(_is_text, [_repair(x) if _GAP.search(x) else x for x in lines]))


def _reads_like_prose(marked: str) -> bool:
    pieces = marked.split(MARK)
    del pieces[1::3]
    item = gaps.removed("".join(pieces)).rstrip()
    is_sentence = item.endswith((".", "!", "?", "。")) or len(item.split()) >= _MIN_WORDS_IN_ITEM
    return is_sentence and not _CITATION.search(item)


def _has_no_markup(line: str) -> bool:
    suspect = "[" in line or "]" in line or "|" in line or "{" in line or "}" in line or "<" in line
    return not (suspect and _LEFTOVER_MARKUP.search(line))


def _is_text(line: str) -> bool:
    shows_markup = ("<" in line or "#" in line) and _SHOWN_MARKUP.search(line)
    return not shows_markup and bool(_LETTER.search(line))


def _character(reference: re.Match[str]) -> str:
    character = html.unescape(reference[0])
    return " " if character.isspace() else character


def _repair(line: str) -> str:
    *pieces, last = _CLOSING.split(_OPENING.sub("(", f"\n{line}\n"))
    text = ")".join([*(piece.rstrip(" ,;:") for piece in pieces), last])
    text = _EMPTY.sub("", text).replace("（）", "")
    for pattern, replacement in _REPAIRS:
        text = pattern.sub(replacement, text)
    return text.strip()
