"""Makes users' text and file names safe to print and to save."""

import re

# The C0 and C1 controls, line separators, and the marks that reorder the text after them.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def printable(text: str, keep: str = "") -> str:
    """Replaces control characters, except those in `keep`, since a terminal could execute them."""
    return _CONTROL.sub(lambda found: found[0] if found[0] in keep else " ", encodable(text))


def encodable(text: str) -> str:
    r"""Spells out what UTF-8 cannot hold. The Latin-1 file name `café` becomes `caf\xe9`."""

    def spell(found: re.Match[str]) -> str:
        code = ord(found[0])  # Python reads an invalid byte of a name as 0xDC00 plus that byte
        return f"\\x{code - 0xDC00:x}" if 0xDC80 <= code <= 0xDCFF else f"\\u{code:x}"

    return _SURROGATE.sub(spell, text)
