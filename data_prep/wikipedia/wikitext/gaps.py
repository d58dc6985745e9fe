"""Leaves out the sentences that a gap may have made false or broken, and counts them.

A gap is left by a template or tag whose text is not known. It does no harm on a line of its own or
after a sentence. In brackets it costs only their part. Anywhere else it costs its sentence.
"""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, Self

from data_prep.matching.stop_words import stop_words
from data_prep.wikipedia.wikitext import sentences
from data_prep.wikipedia.wikitext.anchors import labels_only
from data_prep.wikipedia.wikitext.marks import FORMULA, GAP, GAP_END, GAPS, REMOVED

_ONE = re.compile(rf"{GAP}([0-9]++){GAP_END}")
_SPACED = rf"(?:{GAPS}[ \t]*+)++"
_AT_LINE_START = re.compile(rf"\n{_ONE.pattern}[ \t]*+(?:\n?{_SPACED})*+")
_AT_LINE_END = re.compile(rf"({GAP}(?<=[.!?] {GAP})[0-9]++{GAP_END} *+(?:{_SPACED})?)(?=\n)")
_FIRST_SIGN = re.compile(r"[ \t]*+\n?(.?)")
_NAMESPACE = re.compile(r"\[\[[^\[\]|:]*+:")
_MAX_LINE = 2000
_MOST_REPORTED = 50
# A footnote after a comma, and a notice that touches the capital which starts a paragraph.
_AFTER_A_COMMA = re.compile(rf"(?<=[,;])(?<!\b[0-9],)(?<!\b[0-9]{{2}},){GAPS}(?= )")
_AT_THE_START = re.compile(rf"{GAPS}(?=(?:\x01[^\x01]*+\x01)?(.))")
_PART = re.compile(r"[^;；]++[;；]?|[;；]")
_WHOLE_ITEM = re.compile(rf"(?<![^,，、]) *+(?:pronounced |or )?{_SPACED}(?=[,;，；、]|\Z)")
_LETTER = re.compile(r"[^\W\d_]")


@dataclasses.dataclass
class Losses:
    """Counts the sentences that were left out."""

    sentences: int = 0  # Because of a gap.
    causes: Counter[str] = dataclasses.field(default_factory=Counter)  # The same, by template.
    formula_sentences: int = 0  # Because of a formula.

    @classmethod
    def total(cls, parts: Iterable[Self]) -> Self:
        total = cls()
        for part in parts:
            total.sentences += part.sentences
            total.causes.update(part.causes)
            total.formula_sentences += part.formula_sentences
        return total

    def report(self) -> dict[str, Any]:
        """Returns the keys for report.json."""
        commonest = sorted(self.causes.items(), key=lambda cause: (-cause[1], cause[0]))
        counts = {"unknown_template": self.sentences, "formula": self.formula_sentences}
        return {
            "dropped_sentences": {reason: count for reason, count in counts.items() if count},
            "unknown_templates": dict(commonest[:_MOST_REPORTED]),
        }


def removed(text: str) -> str:
    return _ONE.sub("", text) if GAP in text else text


def cuts_a_sentence(text: str, start: int, end: int) -> bool:
    """Returns whether a sentence runs across the lines that follow the line end at `start`."""
    sign = _FIRST_SIGN.match(text, end)
    if sign and (sentences.is_lower(sign[1]) or sign[1] in (",", ".", ")")):
        return True
    line = text[max(start - _MAX_LINE, 0) : start].rpartition("\n")[2].strip(" \t'")
    if not line or line[0] in "*#:;|!{":
        return False
    if line.endswith("]]"):  # A link to an article, not a picture or a category.
        return not _NAMESPACE.search(line)
    return line[-1].isalnum() or line[-1] == ","


def without_boxes(text: str) -> str:
    """Removes the gaps on lines of their own, unless a sentence runs across them."""

    def at_line_start(gaps: re.Match[str]) -> str:
        following = text[gaps.end() : gaps.end() + 1]
        if following not in "\n":
            return "\n" if following in "*#=|!{" else gaps[0]
        return gaps[0] if cuts_a_sentence(text, *gaps.span()) else "\n"

    if GAP not in text:
        return text
    # A gap after a line's last sentence is moved to touch it, as a footnote does.
    pieces = _AT_LINE_END.split(_AT_LINE_START.sub(at_line_start, text))
    pieces[:-1:2] = [before[:-1] for before in pieces[:-1:2]]
    pieces[1::2] = [gaps.replace(" ", "") for gaps in pieces[1::2]]
    return "".join(pieces)


def close(paragraph: str, causes: list[str], language: str, losses: Losses) -> str:
    """Returns the sentences that make sense without their gaps and formulas."""
    if GAP in paragraph:
        paragraph = _without_asides(_AFTER_A_COMMA.sub("", paragraph))
        if (notice := _AT_THE_START.match(paragraph)) and notice[1].isupper():
            paragraph = paragraph[notice.end() :]
    elif FORMULA not in paragraph:
        return paragraph
    kept = []
    for sentence in sentences.split(paragraph, language):
        if GAP in sentence:
            if _LETTER.search(labels_only(sentence)):
                losses.sentences += 1
                losses.causes.update({causes[int(number)] for number in _ONE.findall(sentence)})
        elif FORMULA not in sentence or _survives_its_formula(sentence, language):
            kept.append(sentence)
        elif _LETTER.search(labels_only(sentence)):
            losses.formula_sentences += 1
    return "".join(kept)


def _without_asides(paragraph: str) -> str:
    """In brackets, removes a gap that is a whole item, or else its part between semicolons."""
    mask = sentences.masked(paragraph)
    kept, position = [], 0
    for start, end in sentences.brackets(mask):
        before = mask[start - 1 : start]
        is_aside = before.isspace() or not before.isascii() or before in ";"  # Not f(x).
        if is_aside and GAP in paragraph[start:end]:
            parts = (
                paragraph[slice(*each.span())] for each in _PART.finditer(mask, start + 1, end)
            )
            whole = (_WHOLE_ITEM.sub("", part) for part in parts)
            inside = "".join(part for part in whole if GAP not in part).strip(" ,;，；、")
            if inside.count("(") != inside.count(")"):
                inside = ""
            kept.append(paragraph[position : start + 1] + inside + paragraph[end])
            if not inside:
                kept[-1] = kept[-1][:-2].rstrip()
            position = end + 1
    return "".join(kept) + paragraph[position:]


def _survives_its_formula(sentence: str, language: str) -> bool:
    """Accepts `The set § is small`. Rejects `Its size is §`, `§-hard` and `where § is small`."""
    first = sentence.lstrip()[:1]
    if sentence.count(FORMULA) > 1 or first == FORMULA or first.islower():
        return False
    before, is_removed, after = labels_only(sentence).partition(FORMULA + REMOVED)
    last = "".join(before.split()[-1:])
    is_needed = last in stop_words(language) or last[-1:].isdigit() or after.startswith("-")
    return not (is_removed and is_needed)
