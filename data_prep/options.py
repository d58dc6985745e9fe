"""A build's settings, with their defaults and limits."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

MIN_LENGTH, MAX_LENGTH = 8, 65_536
DOCUMENTS = ("file", "paragraph")
STEPS = {
    "anchors": "an article's links, their repeats and its title",
    "two_hop": "the anchors of the articles that it links to",
    "aliases": "the names from --wikidata",
}


def cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@dataclass(frozen=True)
class Options:
    out: Path
    tokenizer: str = "roberta-base"
    length: int = 512
    validation_share: float = 0.005
    workers: int = 1
    overwrite: bool = False
    withhold: str = ""  # The path of facts.
    withhold_seed: int = 0


@dataclass(frozen=True)
class TextOptions:
    """How a user's documents are read and marked."""

    names: str | list[str] | None = None  # Files, folders or globs with lists of names.
    language: str = "en"
    ignore_case: bool = False
    auto_spans: bool = False
    text_column: str | None = None
    document: Literal["file", "paragraph"] = "paragraph"
    piece: int = 0  # A corpus splits a longer document into pieces of about so many characters.
