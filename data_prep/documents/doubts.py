"""The one rule for all formats: a sentence that may have lost or changed its meaning is left out.

A reader writes one of these characters where it could not read something. All but two are
noncharacters, which Unicode sets aside for such use.
"""

import re

from msgspec.structs import replace

from data_prep.documents.document import Block, bounds_of
from data_prep.documents.sentences import BREAKS_OFF

CHARACTER, FORMULA, OBJECT, STRUCK, LAYOUT = "\ufffd\ufdd0\ufdd1\ufdd2\ufdd3"
UNREAD, MARKUP, UNTICKED = "\ufdd4\ufdd5☐"
_REASONS = {
    FORMULA: "formula",
    OBJECT: "picture_or_object_inside",
    STRUCK: "hidden_or_struck_out",
    LAYOUT: "unclear_layout",
    UNREAD: "part_not_read",
    MARKUP: "markup_not_understood",
    UNTICKED: "unticked_box",
}
_OF_WHOLE_BLOCK = LAYOUT, UNTICKED
# A control code or a private code in text is a glyph that only its own font could name.
_UNKNOWN = "\ufffd\x01-\x08\x0e-\x1a\x80-\x84\x86-\x9f\ue000-\uf8ff"
ANY = re.compile(f"[{''.join(_REASONS)}{_UNKNOWN}]")
# Between sentences a picture or an icon belongs to neither, unless lower case goes on after it.
_ICONS = f"[{OBJECT}\ue000-\uf8ff]"
_APART = re.compile(
    rf"(?m)(?:^|(?<=[.!?:])) ?(?:{_ICONS} ?)++(?![a-z])|(?<!{_ICONS})(?: ?{_ICONS})++$"
)


def without_doubts(block: Block, language: str, left_out: list[tuple[str, str]]) -> Block:
    """Returns the block with only its sure sentences, and lists each other with its reason."""
    if MARKUP in block.label:
        left_out += ((_REASONS[MARKUP], block.text[slice(*x)]) for x in bounds_of(block, language))
        return replace(block, text="")
    block = replace(block, label=ANY.sub("", block.label).strip()) if block.label else block
    if not ANY.search(block.text):
        return block
    is_value = any(cell.column and cell.text == OBJECT for cell in block.cells)
    if not (is_value or BREAKS_OFF.search(block.text.rstrip(f" {OBJECT}"))):
        block = replace(block, text=re.sub(" +", " ", _APART.sub(" ", block.text)).strip())
    whole = next((mark for mark in _OF_WHOLE_BLOCK if mark in block.text), "")
    kept = []
    for start, end in bounds_of(block, language):
        if found := ANY.search(whole or block.text[start:end]):
            left_out.append((_REASONS.get(found[0], "unknown_character"), block.text[start:end]))
        else:
            kept.append(block.text[start : end + block.text[end : end + 1].isspace()])
    return replace(block, text="".join(kept).strip())
