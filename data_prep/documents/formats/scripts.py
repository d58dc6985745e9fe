"""Writes raised and lowered text so that it cannot run into a number: 10⁶ is not 106."""

import re

_INTEGER = re.compile(r"[-−–+]?[0-9]+[-−–+]?")
_RAISED = str.maketrans("0123456789-−–+", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻⁻⁺")
_LOWERED = str.maketrans("0123456789-−–+", "₀₁₂₃₄₅₆₇₈₉₋₋₋₊")
_ORDINAL = re.compile("st|nd|rd|th|e|er|re|ème|o|a|TM")


def written(text: str, is_raised: bool, before: str) -> str:
    """`before` is the character in front. After a letter, lowered text stays as it is: H2O."""
    core, after_number = text.strip(), before.isdigit() or before in ("/", "⁄")
    if not (is_raised or after_number) or not any(map(str.isalnum, core)):
        return text
    if _INTEGER.fullmatch(core):
        return text.translate(_RAISED if is_raised else _LOWERED)
    if is_raised and (_ORDINAL.fullmatch(core) or core[0] in "[("):
        return text
    return text.replace(core, "^_"[not is_raised] + (f"({core})" if " " in core else core))
