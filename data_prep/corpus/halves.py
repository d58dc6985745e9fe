"""The record of a corpus that was built with `--withhold`."""

import unicodedata

import msgspec

from data_prep.matching import spellings

Pair = tuple[str, str]  # a fact's subject and object


class Halves(msgspec.Struct):
    """The subjects' two random halves, and the facts of each that can be compared.

    A fact is listed if a sentence of the training split has its subject and its object, and no
    other withheld subject. That rule is the same for both halves, so only chance sets them apart.
    """

    seed: int
    kept_subjects: list[str]
    withheld_subjects: list[str]
    stated_facts: list[Pair] = []
    withheld_facts: list[Pair] = []


def key(name: str) -> str:
    """Returns what the spellings of a name have in common, whatever their case and spacing."""
    return spellings.folded(unicodedata.normalize("NFC", " ".join(name.split())), ignore_case=True)
