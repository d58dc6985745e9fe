"""Learns which lower-case words and phrases are the terms of a collection of texts."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from data_prep.matching.stop_words import stop_words
from data_prep.matching.words import GAPS, is_word, per_million, tokens

COMMON, _RARE = 5.0, 0.6  # Mentions in a million words of spoken English.
_PASSAGE = 200  # In words. A term comes back within a passage; other words are spread evenly.
_VERB_OR_ADVERB = re.compile(r"..(?:[^e]ed|ing|(?<!a)ly|ally|izes?)$")
_PLURAL = re.compile(r"[^isu]s$")
_LABEL = re.compile(r"[a-z]?\d+|ii|iii")
_ADJECTIVE = re.compile(r"..(?:al|ic|ary|ory|ous|ar|ive|ac|ible|able|ent|ile|ior)$")


@dataclass
class TermCounts:
    """How often words occur. The keys are in lower case."""

    plain: Counter[str] = field(default_factory=Counter)  # Written without a capital.
    capitals: Counter[str] = field(default_factory=Counter)  # With one, inside a sentence.
    words: Counter[str] = field(default_factory=Counter)  # In any letter case.
    passages: Counter[str] = field(default_factory=Counter)  # Once for each passage.
    pairs: Counter[tuple[str, str]] = field(default_factory=Counter)

    def add(self, texts: Iterable[str]) -> None:
        passage: list[str] = []
        for text in texts:
            before = ""
            for token, _, opens in tokens(text):
                if token in GAPS:
                    continue
                word = token.lower() if token[0].isalnum() else ""
                if word:
                    passage.append(word)
                    if not token[0].isupper():
                        self.plain[word] += 1
                    elif not opens:
                        self.capitals[word] += 1
                    if before:
                        self.pairs[before, word] += 1
                    if len(passage) == _PASSAGE:
                        self._close(passage)
                before = word
        self._close(passage)

    def capitalized(self) -> frozenset[str]:
        """Returns the words that usually have a capital inside a sentence."""
        return frozenset(word for word, count in self.capitals.items() if count > self.plain[word])

    def _close(self, passage: list[str]) -> None:
        self.words.update(passage)
        self.passages.update(set(passage))
        passage.clear()


def is_english(language: str) -> bool:
    return language.lower().partition("-")[0] == "en"


def code(word: str, language: str, count: int = 0, continued: int = 0) -> str:
    """Returns T for a rare noun, h for another noun, a for a rare adjective, and x for the rest.

    `continued` of the word's `count` mentions are followed by a word that is no stop word or verb.
    """
    if not _is_content(word, language):
        return "x"
    if not is_english(language):
        return "h"
    guess = 0 if _ADJECTIVE.search(word) else 2  # The ending counts as two mentions.
    if (count - continued + guess) / (count + 2) < 0.25:
        return "a" if per_million(word) < COMMON and not guess else "x"
    return "T" if per_million(word) < _RARE else "h"


def _is_content(word: str, language: str) -> bool:
    if len(word) < 3 or word in stop_words(language) or not is_word(word):
        return False
    return not (is_english(language) and _VERB_OR_ADVERB.search(word))


def learn(counts: TermCounts, language: str) -> tuple[dict[str, str], frozenset[tuple[str, str]]]:
    """Returns the `code` of each word, with T for every term, and the pairs inside terms."""
    words, total = counts.words, counts.words.total()
    content = {word for word in words if _is_content(word, language)}
    capitalized = counts.capitalized()
    continued: Counter[str] = Counter()
    for (first, second), count in counts.pairs.items():
        continued[first] += count * (second in content)

    def is_term(word: str) -> bool:
        count, passages = words[word], counts.passages[word]
        if count < 2 or passages > max(total / _PASSAGE / 4, 20):
            return False
        is_topic = count >= 2 * passages
        if not is_english(language):
            return len(word) > 6 or (is_topic and len(word) > 3)
        if per_million(word) < COMMON:
            return passages < 10 or count >= 1.5 * passages
        return is_topic and count > 4 and count / total * 1e6 > 10 * per_million(word)

    codes = {word: code(word, language, count, continued[word]) for word, count in words.items()}
    codes |= {word: "T" for word, kind in codes.items() if kind == "h" and is_term(word)}

    def belong(first: str, second: str, count: int) -> bool:
        of_first, of_second = count / words[first], count / words[second]
        if first.isdigit():  # 20 Fenchurch Street
            return count > 1 and min(of_first, of_second) > 0.5 and second in capitalized
        if count > 1 and _LABEL.fullmatch(second):  # Apollo 11, vitamin D3
            return first in capitalized or (first in content and of_second > 0.5)
        if first not in content or codes[second] == "x" or _PLURAL.search(first):
            return False
        if first in capitalized:  # Parkinson's disease
            return count > 1 and of_first > 0.5
        if codes[first] == "a":  # renal failure, but not transient hypotension
            return codes[second] == "h" or of_second >= 0.4 or of_first > 0.5
        if codes[first] == "T" and per_million(first) < COMMON and of_first < 0.5:
            return False  # morphine injection
        return count > 1 and of_second >= (0.4 if codes[second] == "T" else 0.15)

    return codes, frozenset(pair for pair, count in counts.pairs.items() if belong(*pair, count))
