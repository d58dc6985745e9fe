"""Saves a list of names as arrays that all workers share, and finds the names in a chunk."""

import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from data_prep.matching import candidate_filter, spellings, wrapped_lines
from data_prep.matching.rolling_hash import NO_KEY, HashedTexts, batched_name_keys
from data_prep.matching.spans import Spans
from data_prep.matching.stop_words import is_matchable
from data_prep.runtime import chunks

_LONGEST_STOP_WORD = 16


class NameIndex(NamedTuple):
    folder: Path
    language: str
    ignore_case: bool

    def save(self, names: Sequence[str], record_ids: np.ndarray) -> None:
        """If several names have a spelling in common, the first gets it."""
        forms = [
            spellings.of_name(name, self.ignore_case)
            if len(unicodedata.normalize("NFC", name)) > 1
            else []
            for name in names
        ]
        owners = np.arange(len(names)).repeat(np.array(list(map(len, forms)), int))
        listed = pa.array([form for each in forms for form in each], pa.string())
        batches = list(batched_name_keys(listed, self.language))
        form_keys = np.concatenate([batch.whole for batch in batches])
        keys, firsts = np.unique(form_keys, return_index=True)
        chunks.save_arrays(
            self.folder,
            keys=keys[keys != NO_KEY],
            named=record_ids[owners[firsts[keys != NO_KEY]]],
            name_filter=candidate_filter.make(batches, len(listed)),
            form_keys=form_keys,
            owners=owners,
        )

    def find(self, hashed: HashedTexts) -> tuple[Spans, np.ndarray]:
        """Returns every occurrence of a name, even if they overlap, and the keys that occur."""
        name_filter, keys = (chunks.mapped(self.folder, name) for name in ("name_filter", "keys"))
        texts = [spellings.folded(text, self.ignore_case) for text in hashed.texts]
        found = wrapped_lines.candidates(texts, name_filter)
        at = keys.searchsorted(found.keys)
        is_name = keys.searchsorted(found.keys, "right") > at
        if self.ignore_case:
            joined = "".join(hashed.texts)
            for n in np.flatnonzero(is_name & (found.ends - found.starts <= _LONGEST_STOP_WORD)):
                is_name[n] = is_matchable(joined[found.starts[n] : found.ends[n]], self.language)
        record_ids = chunks.mapped(self.folder, "named")[at[is_name]]
        matches = Spans.of(found.starts[is_name], found.ends[is_name], record_ids, "name")
        return matches, np.unique(found.keys[is_name])

    def never_found(self, names: Sequence[str], occurring: Iterable[np.ndarray]) -> list[str]:
        keys = np.zeros(0, np.uint64)
        for each in occurring:
            keys = np.union1d(keys, each)
        form_keys, owners = (chunks.mapped(self.folder, name) for name in ("form_keys", "owners"))
        is_found = np.zeros(len(names), bool)
        is_found[owners[np.isin(form_keys, keys)]] = True
        return [names[int(number)] for number in np.flatnonzero(~is_found)]
