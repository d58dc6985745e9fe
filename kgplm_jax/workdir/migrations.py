"""All that opens the runs of earlier versions, where their settings no longer mean the same.

A run on statements cannot go on if this version makes other statements, or other rows of them. Its
data's fingerprint starts with the number of its recipe.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from data_prep import reading
from data_prep.documents.document import Document
from data_prep.matching.stop_words import stop_words
from data_prep.options import TextOptions
from kgplm_jax.config import Section, flatten
from kgplm_jax.workdir import resuming
from kgplm_jax.workdir.folder import Workdir

RECIPE = "recipe-4-"
GIVEN_UP = "exported.json"  # marks an unfinished run whose last checkpoint is now its export

# The command that started such a run now gives these keys other values.
_WITH_NEW_DEFAULTS = re.compile(
    r"passages\.(reworded|open_length|fit_last_layer)|objective\.mask_ratio|retention\.(replay_\w+|mix)"
    r"|train\.learning_rate|probe\.quiz|data\.(auto_spans|min_taught_share|validate)|earlier\.\w+"
    r"|writer\.name"
)


def has_older_recipe(stored: dict[str, Any]) -> bool:
    fingerprint = str(stored.get("data.fingerprint"))
    return bool(stored.get("passages.split")) and not fingerprint.startswith(RECIPE)


def trained_on_whole_rows(stored: dict[str, Any]) -> bool:
    """Such a run of `gpt_pretrain` goes on that way. The first ones had no key for it."""
    return stored.get("job") == "gpt_pretrain" and not stored.get("data.separate_documents")


def was_given_up(run: Path, stored: dict[str, Any]) -> bool:
    """A run of the first recipe, which has no number, may have been exported without the mark."""
    return (run / GIVEN_UP).exists() or not str(stored.get("data.fingerprint")).startswith("recipe")


def has_older_settings(workdir: Workdir, config: Section, model_fingerprint: str) -> bool:
    """Says whether the folder's settings are those that an earlier version gave this command."""
    stored = workdir.stored_settings()
    given = flatten(json.loads(msgspec.json.encode(config)))
    new = {k: x for k, x in given.items() if x is not None and not _WITH_NEW_DEFAULTS.fullmatch(k)}
    new |= {"job": stored.get("job"), "model.fingerprint": model_fingerprint}
    return not resuming.changes(type(config), stored, new, finished=False)


def has_text(workdir: Workdir, documents: Sequence[Document], path: str) -> bool:
    """Says whether a finished run was on these documents. If it kept none, its path must do."""
    kept = str(workdir.home / "corpus")
    if workdir.mirror or not (reading.is_corpus(kept) or reading.is_stored(kept)):
        return workdir.stored_settings().get("data.path") == path
    return _words(x.text for x in reading.read(kept, TextOptions()).documents) == _words(
        x.text for x in documents
    )


def without_patterns(records: Iterable[Any], documents: Iterable[Document]) -> list[Any]:
    """Keeps a person's or a writer's statements, but none that an older recipe's patterns made.

    Those could be false. They have only their document's words, and a few such as "is" and "of".
    """
    known: dict[str, set[str]] = defaultdict(set)
    for each in documents:
        known[each.source].update(_words([each.title, each.text]))
    small = stop_words("en") | {"s"}
    return [x for x in records if _words(x.wordings).keys() - known[x.document] - small]


def _words(texts: Iterable[str]) -> Counter[str]:
    return Counter(word for text in texts for word in re.findall(r"[^\W_]+", text.casefold()))
