"""Counts the sentences that the wikitext cleaner leaves out of each dump.

python -m benchmarks.dropped_sentences DUMP...
"""

import argparse
import contextlib
from pathlib import Path

from data_prep.common import paths
from data_prep.common.compressed import CutShortError
from data_prep.common.errors import exit_on_mistake
from data_prep.wikipedia.dump import Dump
from data_prep.wikipedia.wikitext import cleaner, sentences
from data_prep.wikipedia.wikitext.gaps import Losses


def count(file: Path) -> tuple[int, Losses]:
    """Returns the number of sentences in the articles, kept or not, and those left out."""
    dump, kept, losses = Dump(file, allow_truncated=True), 0, Losses()
    with contextlib.suppress(CutShortError):
        for page in (page for chunk in dump.read_chunks(1) for page in chunk.pages()):
            if page.is_article and page.redirect is None and page.text:
                cleaned = cleaner.clean(page.text, dump.site, page.title, losses)
                lines = [] if cleaned.is_disambiguation else cleaned.text.splitlines()
                kept += sum(1 for line in lines for _ in sentences.split(line, dump.site.language))
    return kept + losses.sentences + losses.formula_sentences, losses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("dumps", nargs="+")
    for file in paths.expand(parser.parse_args().dumps, [".xml.bz2"]):
        total, losses = count(file)
        dropped = {"templates": losses.sentences, "formulas": losses.formula_sentences}
        shares = (f"{n:,} ({n / max(total, 1):.2%}) for {why}" for why, n in dropped.items())
        print(f"{file.name}: of {total:,} sentences, {' and '.join(shares)}")
        print(f"  {losses.causes.most_common(5)}")


if __name__ == "__main__":
    with exit_on_mistake():
        main()
