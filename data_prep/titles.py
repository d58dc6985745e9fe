"""The pages of a dump by title, on disk, so that workers share them and none holds a copy."""

import sqlite3
from collections.abc import Iterable
from pathlib import Path


class Titles:
    def __init__(self, file: Path):
        self._db = sqlite3.connect(file)
        self._db.executescript(
            """
            PRAGMA journal_mode = OFF;
            PRAGMA synchronous = OFF;
            CREATE TABLE IF NOT EXISTS pages (title TEXT PRIMARY KEY, redirect TEXT, type TEXT)
            WITHOUT ROWID;
            """
        )

    def add(self, title: str, redirect: str | None) -> bool:
        """False if the title is there already."""
        insert = "INSERT OR IGNORE INTO pages VALUES (?, ?, NULL)"
        return self._db.execute(insert, (title, redirect)).rowcount == 1

    def set_types(self, types: Iterable[tuple[str, str]]) -> None:
        rows = ({"title": title, "type": name} for title, name in types)
        self._db.executemany("UPDATE pages SET type = :type WHERE title = :title", rows)

    def resolve(self, title: str) -> tuple[str, tuple[str, ...]]:
        """The entity at the end of the redirects, and its types. A cycle is one entity."""
        chain: list[str] = []
        while title not in chain:
            chain.append(title)
            page = self._db.execute("SELECT redirect, type FROM pages WHERE title = ?", (title,))
            redirect, name = page.fetchone() or (None, None)
            if not redirect:
                return title, (name,) if name else ()
            title = redirect
        return min(chain[chain.index(title) :]), ()

    def close(self) -> None:
        self._db.commit()
        self._db.close()
