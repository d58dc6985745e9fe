"""Finds an answer's text in its context, and cuts a predicted answer out of the context."""

import re
import string
import unicodedata

from kgplm_jax.qa.scoring import words

Place = tuple[int, int]  # in characters, with the end exclusive

# How well an answer's edge falls: between words, at a possible ending ("5km"), or inside a word.
_BETWEEN, _DOUBTFUL, _INSIDE = range(3)
_IN_NUMBER = re.compile(r"(?<=\d)[.,]?\d|(?<=\d[.,])\d")
_APOSTROPHES = "'’‘ʼ"
_OPENERS, _CLOSERS = "([{\"'", ")]}\"'"


def find(answer: str, stated_start: int | None, context: str) -> Place | None:
    """Returns the answer at its stated start, or else the nearest place where it is whole words.

    Changed line endings may have moved the answer away from its stated start.
    """
    if stated_start is not None and stated_start >= 0 and context.startswith(answer, stated_start):
        return trimmed((stated_start, stated_start + len(answer)), context)
    return _best_match(re.escape(answer.strip()), stated_start, context)


def find_respelled(answer: str, stated_start: int | None, context: str) -> Place | None:
    """Like `find`, but case, apostrophes, white space and the encoding of accents may differ."""

    def pattern(character: str) -> str:
        if character in _APOSTROPHES:
            return f"[{_APOSTROPHES}]"
        forms = character, unicodedata.normalize("NFD", character)
        return r"\s+" if character == " " else f"(?:{'|'.join(map(re.escape, set(forms)))})"

    characters = unicodedata.normalize("NFC", " ".join(answer.split()))
    return _best_match(f"(?i:{''.join(map(pattern, characters))})", stated_start, context)


def checked(span: Place, answer: str, context: str) -> Place | None:
    """Returns a given span or, if it holds other words than the answer, the answer's nearest place.

    Offsets that were counted in bytes or in UTF-16 are too large after an accent or an emoji.
    """
    place = trimmed(span, context)
    held = context[slice(*place)] if place else ""
    if not answer.strip() or held == answer or (held and words(held) == words(answer)):
        return place
    return find(answer, span[0], context) or place


def _best_match(pattern: str, stated_start: int | None, context: str) -> Place | None:
    ranked = []
    for match in re.finditer(f"(?=({pattern}))", context):  # also matches that overlap
        start, end = match.span(1)
        edges = max(_edge(context, start), _edge(context, end))
        ranked.append((edges, abs(start - (stated_start or 0)), start, end))
    edges, _, start, end = min(ranked, default=(_INSIDE, 0, 0, 0))
    return None if edges == _INSIDE else (start, end)


def trimmed(place: Place, context: str) -> Place | None:
    """Returns the place without white space at its ends, or None if nothing is left."""
    start, end = place
    text = context[start:end] if 0 <= start < end <= len(context) else ""
    if not text.strip():
        return None
    return end - len(text.lstrip()), start + len(text.rstrip())


def without_stray_marks(text: str, first_token: str, last_token: str) -> str:
    """Removes the sentence's punctuation that shares a token with the answer, as in `%),`.

    A model can only choose whole tokens. The scorers ignore these marks, so no score changes.
    """
    for _ in range(_spare_marks(last_token)):
        is_separator = text[-1] in ",;:" or (text[-1] in ".?!-/" and text[-2] not in ".?!-/")
        if not (is_separator or _is_unpaired(text[-1], text, _CLOSERS, _OPENERS)):
            break
        text = text[:-1]
    for _ in range(min(_spare_marks(first_token), len(text) - 1)):
        if not _is_unpaired(text[0], text, _OPENERS, _CLOSERS):
            break
        text = text[1:]
    return text


def _spare_marks(token: str) -> int:
    """A token of punctuation was chosen for at least one of its marks. Counts the others."""
    marks = token.strip()
    return 0 if marks.strip(string.punctuation) else len(marks) - 1


def _is_unpaired(mark: str, text: str, marks: str, partners: str) -> bool:
    if mark not in marks:
        return False
    partner = partners[marks.index(mark)]
    return text.count(mark) % 2 == 1 if partner == mark else text.count(mark) > text.count(partner)


def _edge(context: str, at: int) -> int:
    if at in (0, len(context)):
        return _BETWEEN
    if _IN_NUMBER.match(context, at):
        return _INSIDE
    pair = context[at - 1 : at + 1]
    kinds = list(map(unicodedata.category, pair))
    # Chinese and Japanese, whose letters are wide, have no spaces between words.
    if any(kind[0] not in "LMN" for kind in kinds) or "W" in map(
        unicodedata.east_asian_width, pair
    ):
        return _BETWEEN
    # Scripts without capital letters often join small words to a name.
    return _INSIDE if {"Ll", "Lu", "Mn"}.issuperset(kinds) else _DOUBTFUL
