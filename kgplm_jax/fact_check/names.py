"""Finds the names in a sentence, and the other names of each one's kind. Does not import JAX."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from data_prep.facts.false_answers import shape
from data_prep.matching import asked_spans
from data_prep.matching.auto_spans import AutoSpans
from data_prep.matching.stop_words import is_matchable
from kgplm_jax.fact_check.sentences import Sentence

_MOST_WORDS = 16  # in a known name, counting punctuation


class KnownName(NamedTuple):
    text: str
    entity: str  # the same for a name and its aliases
    type: str = ""


class Name(NamedTuple):
    """A name in a sentence."""

    characters: slice
    rivals: tuple[str, ...]  # the known names of its kind; empty if there are none
    aliases: Sequence[str] = ()


class NameFinder:
    """A name's kind is its type. Without one, or alone in it, its kind is its `shape`."""

    def __init__(
        self, known: Iterable[KnownName] = (), language: str = "en", is_cased: bool = True
    ) -> None:
        self.language, self.is_cased = language, is_cased
        self._known: dict[str, KnownName] = {}
        for name in known:
            if is_matchable(name.text, language):
                self._known.setdefault(self._key(name.text), name)
        self._aliases, kinds = defaultdict(list), defaultdict(list)
        for name in self._known.values():
            self._aliases[name.entity].append(name.text)
            for kind in {"", name.type}:
                kinds[kind, self.shape(name.text)].append(name.text)
        self._kinds = {kind: tuple(names) for kind, names in kinds.items()}

    def shape(self, text: str) -> str:
        return shape(text if self.is_cased else text.lower())

    def find(self, sentence: Sentence, given: Sequence[Name] = ()) -> list[Name]:
        """Where names overlap, `given` ones win, then known ones, then automatic spans."""
        text, words, names = sentence.text, sentence.words, list(given)
        runs = (
            slice(first.characters.start, last.characters.stop)
            for number, first in enumerate(words if self._known else ())
            for last in reversed(words[number : number + _MOST_WORDS])
        )
        listed = [run for run in runs if self._key(text[run]) in self._known]
        automatic = [slice(*found.span()) for found in asked_spans.MORE.finditer(text)]
        automatic += [slice(*x[:2]) for x in AutoSpans.learn([text], self.language).find(text)]
        # A known word that is only a part of an automatic span is another name: York in New York.
        whole = [
            run
            for run in listed
            if " " in text[run] or not any(_is_inside(run, span) for span in automatic)
        ]
        for run in whole + automatic:
            if not any(overlap(run, name.characters) for name in names):
                names.append(self.name(text, run))
        return sorted(names, key=lambda name: name.characters.start)

    def name(self, text: str, characters: slice) -> Name:
        known, shape = self._known.get(self._key(text[characters])), self.shape(text[characters])
        aliases = self._aliases[known.entity] if known else []
        kinds = (self._kinds.get((kind, shape), ()) for kind in (known.type if known else "", ""))
        return Name(characters, next((x for x in kinds if len(x) > len(aliases)), ()), aliases)

    def _key(self, text: str) -> str:
        """Drops spaces, because WordPiece's decoding adds some."""
        return re.sub(r"\s", "", text if self.is_cased else text.lower())


def overlap(one: slice, other: slice) -> bool:
    return one.start < other.stop and other.start < one.stop


def _is_inside(part: slice, whole: slice) -> bool:
    return part != whole and whole.start <= part.start and part.stop <= whole.stop
