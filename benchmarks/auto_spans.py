"""Compares the spans that are found without a list with the spans that data sets mark."""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.teaching import bc5cdr
from data_prep.common import lines
from data_prep.common.errors import exit_on_mistake
from data_prep.matching.auto_spans import AutoSpans

Ranges = set[tuple[int, int]]
Marked = list[tuple[str, Ranges]]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.auto_spans", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with new-facts, bc5cdr and teach")
    with exit_on_mistake():
        sets = dict(data_sets(parser.parse_args().data))
    AutoSpans.learn(["Loads the word list before the clock starts."], "en")
    columns = ["Exact recall", "Exact precision", "Overlap recall", "Overlap precision", "Covered"]
    print("| Texts | Marked spans |", " | ".join(columns), "|\n|---|" + "--:|" * 6)
    started = time.process_time()
    for name, texts in sets.items():
        finder = AutoSpans.learn((text for text, _ in texts), "en")
        found = [{span[:2] for span in finder.find(text)} for text, _ in texts]
        shares = " | ".join(f"{100 * share:.1f}" for share in scores(texts, found))
        print(f"| {name} | {sum(len(marked) for _, marked in texts):,} | {shares} |")
    size = sum(len(text) for texts in sets.values() for text, _ in texts) / 1e6
    print(f"\n{(time.process_time() - started) / size:.1f} s of CPU time a million characters")


def data_sets(folder: Path) -> Iterator[tuple[str, Marked]]:
    for name in ["new-facts/texts.jsonl", "teach/sentences.jsonl"]:
        rows = [row for _, row in lines.records(folder / name, dict, '{"text": ..., "spans": ...}')]
        yield name, [(r["text"], {(s["start"], s["end"]) for s in r["spans"]}) for r in rows]
    for split in ["train", "dev"]:
        abstracts = bc5cdr.read(folder / "bc5cdr" / f"{split}.pubtator.txt.gz")
        texts = [(each.text, {m[:2] for m in each.mentions}) for each in abstracts]
        yield f"bc5cdr {split}", texts
    yield "bc5cdr dev, first 100", texts[:100]


def scores(texts: Marked, found: list[Ranges]) -> list[float]:
    """Returns exact and overlap recall and precision, and the share of characters in spans."""
    pairs = [(marked, ours) for (_, marked), ours in zip(texts, found, strict=True)]
    all_marked, all_found = sum(len(marked) for marked, _ in pairs), sum(map(len, found))
    exact = sum(len(marked & ours) for marked, ours in pairs)
    return [
        exact / all_marked,
        exact / all_found,
        sum(_touched(marked, ours) for marked, ours in pairs) / all_marked,
        sum(_touched(ours, marked) for marked, ours in pairs) / all_found,
        sum(end - start for ours in found for start, end in ours) / sum(len(t) for t, _ in texts),
    ]


def _touched(spans: Ranges, others: Ranges) -> int:
    return sum(any(a < end and start < b for a, b in others) for start, end in spans)


if __name__ == "__main__":
    main()
