"""Writes text whose place or font changes its meaning: 10⁶ is not 106, and μg is not mg."""

import re

from data_prep.documents import doubts

_INTEGER = re.compile(r"[-−–+]?[0-9]+[-−–+]?|[-−–+]")
_RAISED = str.maketrans("0123456789-−–+", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻⁻⁺")
_LOWERED = str.maketrans("0123456789-−–+", "₀₁₂₃₄₅₆₇₈₉₋₋₋₊")
_ORDINAL = re.compile("st|nd|rd|th|e|er|re|ème|o|a|TM")


def written(text: str, is_raised: bool, before: str) -> str:
    """`before` is the character in front. After a letter, lowered text stays as it is: H2O."""
    core, after_number = text.strip(), before.isdigit() or before in ("/", "⁄")
    if not (is_raised or after_number) or core.count(" ") > 2:  # a whole phrase is only shifted
        return text
    if _INTEGER.fullmatch(core):
        return text.translate(_RAISED if is_raised else _LOWERED)
    if not any(map(str.isalnum, core)):
        return text
    if is_raised and (_ORDINAL.fullmatch(core) or core[0] in "[("):
        return text
    is_one = re.fullmatch(r"[-−]?[\w.,]+", core)
    return text.replace(core, "^_"[not is_raised] + (core if is_one else f"({core})"))


def glyph(font: str, code: int) -> str:
    """Returns the character that a font such as Symbol or Wingdings shows: its `m` is μ."""
    from mammoth.docx.dingbats import dingbats

    if chr(code).isspace() or (code > 0xFF and code >> 8 != 0xF0):
        return chr(code)
    found = dingbats.get((font, code & 0xFF))
    is_box = found and chr(found) in "□◻❑❒⬜🞎🞏"
    return doubts.UNTICKED if is_box else chr(found) if found else doubts.CHARACTER
