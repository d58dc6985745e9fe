"""The words of a text, for a keyword search."""

import functools
import re
import unicodedata

from data_prep.matching.stems import stem

_WORD = re.compile(r"\w+(?:[-./:@]\w+)*(?:[+#]+|--)?")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")


def keywords(text: str) -> list[str]:
    """Returns stems without accents. `maxRetries`, `3.2.1` and `C#` count whole, and in parts."""
    return [
        each for word in _WORD.findall(unicodedata.normalize("NFC", text)) for each in _of(word)
    ]


@functools.lru_cache(1 << 16)
def _of(word: str) -> list[str]:
    word = "".join(x for x in unicodedata.normalize("NFKD", word) if not unicodedata.combining(x))
    parts = [each.casefold() for each in _PART.findall(word)]
    whole = word.casefold()
    return [*map(stem, parts), *[whole] * (parts != [whole])]
