"""Finds the word boundaries beside particles that are written as a part of a name's word.

Korean adds them after a name: 한국 + 은. Hebrew and Arabic add them before it.
"""

import re

SYLLABLES = range(ord("가"), ord("힣") + 1)  # Of Korean.
PREFIXED_LETTERS = range(0x05D0, 0x064B)  # Of Hebrew and Arabic.

_FINALS = 28  # Syllables are ordered by their final consonant. The first has none, the ninth ㄹ.
_OPEN, _ENDING_IN_L = ("".join(map(chr, SYLLABLES[final::_FINALS])) for final in (0, 8))
_COPULA = "다|며|고|자|나|든|란|라(?:고|는|도)?|랑"
# Many particles have one form after a vowel, and another after a consonant. So 전문가 is one word.
_AFTER_A_VOWEL = f"는|가|를|와|{_COPULA}|였(?:다|고|으며|던)"
_AFTER_A_CONSONANT = f"은|을|과|으로[서써]?|이(?:{_COPULA}|었(?:다|고|으며|던))?"
_AFTER_ANY = "의|에(?:서|게서?)?|한테|께서?|도|만|부터|까지|보다|처럼|마다|조차|마저|밖에|입니다"
_SECOND = "부터|까지|[은는도만의]"
_PARTICLE = re.compile(
    rf"(?=[가-힣])(?<=\S)(?=(?:{_AFTER_ANY}"
    rf"|(?<![{_OPEN}])(?:{_AFTER_A_CONSONANT})"
    rf"|(?<=[{_OPEN}]|[^가-힣])(?:{_AFTER_A_VOWEL})"
    rf"|(?<=[{_OPEN}{_ENDING_IN_L}]|[^가-힣])로[서써]?"
    rf")(?:{_SECOND}){{0,2}}(?!\w))"
)

# A shorter rest of the word is too often a name by chance.
_STEM = r"(?=[^\W\d]{3})"
_HEBREW = "\u05d5", "\u05e9", "[\u05d1\u05db\u05dc\u05de]"  # And; that; in, as, to, from.
_ARABIC = "[\u0648\u0641]", "[\u0628\u0643\u0644]"  # And, so; with, as, to.
_PREFIXES = re.compile(
    r"(?=[\u05d0-\u064a])(?<![\w\u0591-\u05c7\u064b-\u065f])"
    + "".join(f"(?:{prefix}{_STEM})?" for prefix in (*_HEBREW, *_ARABIC))
)


def name_ends(text: str) -> list[int]:
    """Returns the positions from which only Korean particles follow in the word."""
    return [particle.start() for particle in _PARTICLE.finditer(text)]


def name_starts(text: str) -> list[int]:
    """Returns the positions before which the word has only Hebrew or Arabic prefixes."""
    return [at + 1 for word in _PREFIXES.finditer(text) for at in range(*word.span())]
