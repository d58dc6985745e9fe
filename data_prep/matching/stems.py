"""The stems of English words, by Snowball."""

import functools
import threading

import Stemmer

_LOCK = threading.Lock()  # a stemmer serves one thread at a time
_STEMMER = Stemmer.Stemmer("english", 0)


@functools.lru_cache(1 << 16)
def stem(word: str) -> str:
    """Takes a word in lower case."""
    with _LOCK:
        return _STEMMER.stemWord(word)
