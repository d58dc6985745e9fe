"""K-Replace's table of names, for a run that trains the discriminator on statements."""

import itertools
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from data_prep.common.tokenizer import for_plain_text
from data_prep.corpus import replacements
from kgplm_jax.teaching.statements.statement import MarkedSpan, Statement, spans_of


class Replacements:
    def __init__(self, statements: Iterable[Statement], tokenizer: Any) -> None:
        spans = (span for each in statements for span in spans_of(each.wordings[0]))
        counts = dict(Counter(spans).most_common())
        texts = [f" {span.text}" for span in counts]
        ids = [
            x.ids for x in for_plain_text(tokenizer).encode_batch(texts, add_special_tokens=False)
        ]
        entities = np.unique([span.entity for span in counts], return_inverse=True)[1]
        types = np.unique(["", *(span.type for span in counts)], return_inverse=True)[1][1:] - 1
        sizes = np.array(list(map(len, ids)), int)
        capitals = np.array([span.text[0].isupper() for span in counts], bool)
        forms = replacements.form(types, sizes, np.ones_like(sizes), capitals)
        mentions, pieces = (
            np.array([*counts.values()], int),
            np.array([*itertools.chain(*ids)], int),
        )
        self.table, classes = replacements.make(forms, entities, mentions, sizes, pieces)
        self._known = dict(
            zip(counts, zip(ids, entities, classes.of(forms, entities), strict=True), strict=True)
        )

    def of(self, span: MarkedSpan) -> tuple[list[int], int, int]:
        """Returns the span's tokens, its entity, and its class in the table."""
        return self._known.get(span, ([], -1, -1))
