"""Answers a question from documents, with no model of the user's."""

import functools

from data_prep.common.paths import PathLike
from kgplm_jax.asking.answer import Answer
from kgplm_jax.asking.asker import Asker
from kgplm_jax.asking.index import Documents, Index
from kgplm_jax.asking.questions import Question
from kgplm_jax.asking.settings import ReaderConfig

_READER = ReaderConfig().name
_asker = functools.lru_cache(2)(Asker)
_latest: dict[str, Index] = {}


def ask(question: str, documents: PathLike, *, reader: PathLike = _READER) -> Answer:
    """`documents` may be a corpus or a `teach` run too. They are read again if they change."""
    asked, path = Question.of(question, "The question"), str(documents)
    if path not in _latest or _latest[path].is_outdated():
        _latest.clear()
        _latest[path] = Index(Documents(path))
    return _asker(ReaderConfig(str(reader) or _READER)).answers(_latest[path], [asked])[0]
