"""Cuts a text into words, numbers and marks, and says how common a word is in everyday English."""

import functools
from collections.abc import Iterator

import regex
from spellchecker import SpellChecker

GAPS = (" ", "'s", "’s")  # Words with only these between them are neighbors.
_LONGEST_WORD = 60
_FULL_LINE = 50  # After a line of this many characters, a line break only wraps the text.
# In scripts that are written without spaces, we cannot tell where a word ends.
_LETTER = r"[[\w\p{N}]--[_\p{Han}\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"
# `cocaine-induced` and `Oslo-born` are two words, but `alpha-methyldopa` is one.
_TAIL = r"(?:[a-z]{2,20}(?:ed|ing)|born|like|free|dependent|specific|resistant|old|led|fed)\b"
_TOKEN = regex.compile(
    rf"""(?V1x)
      \p{{Lu}} (?:\.\p{{L}}){{1,5}} (?!{_LETTER}) (?:\.|\b)  # U.S. and S.p.A
    | (?:(?<![^\s(])[-−])? (?>\d{{1,20}} (?:[-–.,:/]\d{{1,20}}){{0,6}})
      (?!{_LETTER} | -(?!{_TAIL}){_LETTER})
    | {_LETTER}++ (?: (?:[-–](?!{_TAIL}) | ['’](?!s\b) | (?<=\d)[.,](?=\d)) {_LETTER}++ ){{0,20}}+
    | ['’]s\b
    | \s++
    | ."""
)


def tokens(text: str) -> Iterator[tuple[str, int, bool]]:
    """Yields each token, its end, and whether it opens a sentence.

    Whitespace is one space, or one line break where it ends a paragraph, a short line or a cell.
    """
    opens, end, line_start = True, 0, 0
    for token in _TOKEN.findall(text):
        start, end = end, end + len(token)
        if token != " " and token.isspace():
            breaks = token.count("\n")
            is_end = breaks > 1 or "\t" in token or (breaks and start - line_start < _FULL_LINE)
            token, line_start = "\n" if is_end else " ", end if breaks else line_start
        yield token, end, opens
        opens = token in ".!?:\n" or (opens and not token[0].isalnum())


def is_word(token: str) -> bool:
    return 1 < len(token) <= _LONGEST_WORD and token[0].isalnum() and any(map(str.isalpha, token))


@functools.lru_cache(1 << 16)
def per_million(word: str) -> float:
    """Returns how often a lower-case word occurs in a million words of spoken English.

    The list counts few names. A plural counts as its singular, and a compound as its rarest part.
    """
    counts = _spoken_english()
    forms = ((part, part.removesuffix("s"), part + "s") for part in word.split("-"))
    return min(max(counts.get(form, 0.0) for form in each) for each in forms)


@functools.cache
def _spoken_english() -> dict[str, float]:
    counts = SpellChecker(language="en").word_frequency
    return {word: count / counts.total_words * 1e6 for word, count in counts.items()}
