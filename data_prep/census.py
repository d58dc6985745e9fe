"""Counts over the whole corpus, and the choices that have to wait for them."""

import array
from collections import Counter
from collections.abc import Sequence

from data_prep.encode import Encoded

# From this many articles on, a validation share above 0 yields at least one.
ENOUGH_TO_HOLD_OUT = 20


class Census:
    def __init__(self, articles: Sequence[Encoded] = ()):
        self.lots = array.array("Q", (article.lot for article in articles))
        self.mentions = Counter(span.mention for article in articles for span in article.spans)

    def add(self, other: "Census") -> None:
        self.lots.extend(other.lots)
        self.mentions.update(other.mentions)

    def validation_threshold(self, share: float) -> int:
        """Articles whose lot is below this are held out. One is always left to train on."""
        threshold = int(share * 2**64)
        if share > 0 and len(self.lots) >= ENOUGH_TO_HOLD_OUT:
            threshold = max(threshold, min(self.lots) + 1)
        return min(threshold, max(self.lots))

    def choose_types(self) -> dict[tuple[str, ...], str]:
        """For each list of types, the one that most spans list. Ties go by the alphabet."""
        spans: Counter[str] = Counter()
        for mention, count in self.mentions.items():
            for name in set(mention.types):
                spans[name] += count
        lists = {mention.types for mention in self.mentions if mention.types}
        return {types: min(types, key=lambda name: (-spans[name], name)) for types in lists}
