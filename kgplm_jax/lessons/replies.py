"""Keeps what writers and their checks have replied, so that nothing is asked twice."""

import contextlib
import hashlib
import json
import sqlite3
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from data_prep.common import cache, progress

FILE = "writer_replies.json"

Asked = TypeVar("Asked", bound=Hashable)
Compute = Callable[[list[Asked]], Iterable[tuple[Asked, Any]]]  # yields replies, in any order


class Replies:
    """Looks in what the run has `kept`, and then in the cache. A reply is anything in JSON."""

    def __init__(self, kept: Mapping[str, Any]) -> None:
        self._kept = kept
        self.used: dict[str, Any] = {}  # for the run to keep, so that it resumes on the same

    def known(self, source: object, asked: Iterable[Asked]) -> dict[Asked, Any]:
        """`source` stands for all that decides a reply, beside what is asked."""
        found = {}
        with _database() as database:
            for each in asked:
                if (key := _key(source, each)) in self._kept:
                    found[each] = self.used[key] = self._kept[key]
                elif row := database.execute("SELECT reply FROM r WHERE key = ?", [key]).fetchone():
                    found[each] = self.used[key] = json.loads(row[0])
        return found

    def of(
        self,
        source: object,
        asked: Iterable[Asked],
        compute: Compute[Asked],
        caption: str,
        is_final: Callable[[Any], bool] = lambda reply: True,
    ) -> dict[Asked, Any]:
        """Computes the unknown replies. A final one is cached as it arrives."""
        found = self.known(source, distinct := dict.fromkeys(asked))
        if missing := [each for each in distinct if each not in found]:
            with _database() as database, progress.showing(caption, len(missing)) as show:
                for done, (each, reply) in enumerate(compute(missing), 1):
                    key, text = _key(source, each), json.dumps(reply)
                    found[each] = self.used[key] = json.loads(text)
                    if is_final(reply):
                        database.execute("REPLACE INTO r VALUES (?, ?)", [key, text])
                    show(done)
        return found


def in_batches(load: Callable[[], Callable[[list[Asked]], list[Any]]], size: int) -> Compute[Asked]:
    """`load` gives the function of a batch. It is called only if there is something to ask."""

    def compute(asked: list[Asked]) -> Iterator[tuple[Asked, Any]]:
        function = load()
        for start in range(0, len(asked), size):
            batch = asked[start : start + size]
            yield from zip(batch, function(batch), strict=True)

    return compute


def _key(source: object, asked: object) -> str:
    return hashlib.sha256(repr((source, asked)).encode()).hexdigest()[:32]


@contextlib.contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    (folder := cache.folder() / "writer").mkdir(parents=True, exist_ok=True, mode=0o700)
    connection = sqlite3.connect(folder / "replies.sqlite", timeout=60, isolation_level=None)
    with contextlib.closing(connection):
        connection.execute("PRAGMA synchronous = OFF")
        connection.execute("CREATE TABLE IF NOT EXISTS r (key TEXT PRIMARY KEY, reply TEXT)")
        yield connection
