"""A build's settings, with their defaults and limits."""

from dataclasses import dataclass
from pathlib import Path

MIN_LENGTH, MAX_LENGTH = 8, 65_536
STEPS = {
    "anchors": "an article's links, their repeats and its title",
    "two_hop": "the anchors of the articles that it links to",
    "aliases": "the names from --wikidata",
}


@dataclass(frozen=True)
class Options:
    out: Path
    tokenizer: str = "roberta-base"
    length: int = 512
    validation_share: float = 0.005
    workers: int = 1
    overwrite: bool = False
