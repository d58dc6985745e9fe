"""The small Wikipedia: its sentences, the corpora made of them, and the facts that are asked."""

import json
import zlib
from collections import Counter
from pathlib import Path

import kgplm_jax
from data_prep.facts.fact import Fact, Facts
from data_prep.facts.files import read_facts
from data_prep.matching.auto_spans import AutoSpans
from kgplm_jax.probing import uhn

ROW_LENGTH = 128
PAPERS_DENSITY = 0.15  # the share of Wikipedia's tokens that are in the paper's spans


def sentences(data: Path, part: int) -> list[str]:
    """Returns one sentence in `part`."""
    lines = (data / "text.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line)["text"] for line in lines[::part]]


def corpus(data: Path, part: int, sparse: bool, tokenizer: str, out: Path) -> Path:
    """Builds the corpus. Its spans are automatic, so the facts' labels have no part in it."""
    texts = sentences(data, part)
    options = {"tokenizer": tokenizer, "length": ROW_LENGTH, "validation_share": 0}
    marked = _with_common_spans(texts) if sparse else texts
    return kgplm_jax.build_corpus(marked, out, auto_spans=not sparse, **options)


def _with_common_spans(texts: list[str]) -> list[dict]:
    """Keeps the automatic spans that recur most, as links do, up to the paper's density."""
    finder = AutoSpans.learn(texts, "en")
    found = [finder.find(text) for text in texts]
    pairs = list(zip(texts, found, strict=True))
    counts = Counter(text[start:end] for text, spans in pairs for start, end, _ in spans)
    room, kept = PAPERS_DENSITY * sum(map(len, texts)), set()
    for name, count in counts.most_common():
        if (room := room - count * (len(name) + 1)) < 0:
            break
        kept.add(name)
    return [
        {
            "text": text,
            "spans": [
                {"start": start, "end": end, "type": kind}
                for start, end, kind in spans
                if text[start:end] in kept
            ],
        }
        for text, spans in pairs
    ]


def facts(data: Path, side: str, part: int) -> Facts:
    """Returns the `seen` or `unseen` facts that go with one sentence in `part`."""
    found, texts = read_facts(data / side), sentences(data, part)
    uhn.complete(found)

    def is_asked(fact: Fact) -> bool:
        if side == "seen":
            return any(fact.subject in text and fact.object in text for text in texts)
        return zlib.crc32(fact.subject.encode()) % part == 0

    if part > 1:
        found.sets.update({name: list(filter(is_asked, f)) for name, f in found.sets.items()})
    return found
