"""Saves a dump's link graph as arrays: numbers the titles, resolves redirects, adds aliases."""

import itertools
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from data_prep.common import arrays
from data_prep.corpus.runtime import chunks, database
from data_prep.corpus.runtime.database import Database
from data_prep.corpus.source import ENTITY_RECORDS
from data_prep.matching import candidate_filter
from data_prep.matching.rolling_hash import NO_KEY, batched_name_keys
from data_prep.wikipedia.pages import PageChunk

# If pages share a title, the first one is used.
_TITLES = """
CREATE TABLE titles AS SELECT (row_number() OVER (ORDER BY title) - 1)::INT AS id, title FROM (
    SELECT title FROM all_pages UNION SELECT redirect FROM all_pages WHERE redirect <> ''
    UNION SELECT target FROM anchors);
CREATE TABLE pages AS SELECT id, number, redirect, infobox, left_out
    FROM all_pages JOIN titles USING (title)
    WHERE number IN (SELECT min(number) FROM all_pages GROUP BY title);
"""
# Each item is matched to one page, and each page to one item. A sitelink is the best evidence.
# An item from a list of names gets the page that most of its names lead to.
_ITEMS = """
CREATE TABLE claims AS SELECT item, entity, bool_or(has_sitelink AND id = entity) AS is_direct,
    bool_or(has_sitelink) AS has_sitelink, count(DISTINCT id) AS votes, min(number) AS number
    FROM (SELECT item, number, has_sitelink, unnest(titles) AS title FROM items)
    JOIN titles USING (title) JOIN resolved USING (id) GROUP BY item, entity;
CREATE TABLE owners AS SELECT item, entity FROM (
    FROM claims JOIN (SELECT id AS entity, links FROM resolved) USING (entity)
    QUALIFY 1 = row_number() OVER (
        PARTITION BY item
        ORDER BY is_direct DESC, has_sitelink DESC, votes DESC, links DESC, entity))
    QUALIFY 1 = row_number() OVER (
        PARTITION BY entity ORDER BY is_direct DESC, has_sitelink DESC, votes DESC, number);
CREATE TABLE item_types AS SELECT entity AS id, arg_min(types, number) AS types
    FROM items JOIN owners USING (item) WHERE len(types) > 0 GROUP BY entity;
"""
_ALIASES = "SELECT DISTINCT entity, unnest(names) AS name FROM items JOIN owners USING (item)"
_ENTITY_RECORDS = """
SELECT id, title AS entity, coalesce(types, if(infobox <> '', [infobox], [])) AS types
FROM titles LEFT JOIN pages USING (id) LEFT JOIN item_types USING (id)
"""


class Graph(NamedTuple):
    """The link graph. Pages and links are numbered in dump order. Entity ids are title ids."""

    page_entities: np.ndarray  # -1 for a page that is left out.
    entity_pages: np.ndarray  # -1 for an entity without an article.
    link_bounds: np.ndarray  # By page.
    link_entities: np.ndarray
    link_keys: np.ndarray
    alias_bounds: np.ndarray  # By entity.
    alias_keys: np.ndarray
    name_filter: np.ndarray

    @classmethod
    def open(cls, folder: Path) -> "Graph":
        return cls(*(chunks.mapped(folder, name) for name in cls._fields))


def make(
    folder: Path, saved: list[PageChunk], items: list[tuple[Path, int]], language: str, threads: int
) -> Counter[str]:
    """Saves a `Graph` and the entity records. Returns the number of skipped pages by reason."""
    page_count = sum(chunk.pages for chunk in saved)
    with database.connect(folder, threads) as db:
        for view, kind in (("all_pages", "pages"), ("anchors", "anchors")):
            files = [chunk.stem.with_suffix(f".{kind}") for chunk in saved]
            db.add_files(view, files, [getattr(chunk, kind) for chunk in saved])
        db.run(_TITLES)
        entities = _save_links(db, folder)
        _save_pages(db, folder, entities, page_count)

        if items:
            db.add_files("items", *zip(*items, strict=True))
            db.run(_ITEMS)
            aliases = db.table(f"{_ALIASES} ORDER BY entity, name")
        else:
            db.run("CREATE TABLE item_types (id INT, types VARCHAR[])")
            aliases = db.table("SELECT 0 AS entity, '' AS name LIMIT 0")
        db.save(_ENTITY_RECORDS, folder / ENTITY_RECORDS)
        counts = db.run("SELECT left_out, count(*) FROM pages GROUP BY ALL").fetchall()

    batches = list(batched_name_keys(aliases["name"], language))
    keys = np.concatenate([batch.whole for batch in batches])
    owners = aliases["entity"].to_numpy()[keys != NO_KEY]
    names = len(keys) + sum(chunk.pages + chunk.anchors for chunk in saved)
    name_filter = candidate_filter.make(itertools.chain(batches, map(PageChunk.keys, saved)), names)
    bounds, keys = arrays.bounds(np.bincount(owners, minlength=entities)), keys[keys != NO_KEY]
    chunks.save_arrays(folder, alias_bounds=bounds, alias_keys=keys, name_filter=name_filter)
    duplicates = page_count - sum(count for _, count in counts)
    return Counter({reason: n for reason, n in counts if reason} | {"duplicate_title": duplicates})


def resolve(targets: np.ndarray) -> np.ndarray:
    """Returns where each chain of redirects ends. A cycle resolves to its lowest title id."""
    final, lowest = targets.copy(), np.arange(len(targets), dtype=targets.dtype)
    moving = np.flatnonzero(targets != lowest)
    for _ in range(len(moving).bit_length() + 1):  # Each round doubles the distance covered.
        lowest[moving] = np.minimum(lowest[moving], lowest[final[moving]])
        final[moving] = final[final[moving]]
        moving = moving[targets[final[moving]] != final[moving]]
    return lowest[final]


def _save_links(db: Database, folder: Path) -> int:
    """Adds the view `resolved`, and returns the number of entities."""
    (count,) = db.run("SELECT count(*) FROM titles").fetchone()
    redirects = db.arrays("""
        SELECT pages.id, titles.id AS target FROM pages JOIN titles ON title = redirect
        WHERE redirect <> ''""")
    targets = np.arange(count, dtype=np.int32)
    targets[redirects["id"]] = redirects["target"]
    final = resolve(targets)
    links = db.arrays("SELECT id, key FROM anchors JOIN titles ON title = target ORDER BY number")
    entities = final[links["id"]]
    bounds = arrays.bounds(db.arrays("SELECT anchors FROM all_pages ORDER BY number")["anchors"])
    chunks.save_arrays(folder, link_bounds=bounds, link_entities=entities, link_keys=links["key"])
    mentions = np.bincount(entities, minlength=count)
    db.add("resolved", id=np.arange(count, dtype=np.int32), entity=final, links=mentions)
    return count


def _save_pages(db: Database, folder: Path, entities: int, pages: int) -> None:
    kept = db.arrays("SELECT id, number FROM pages WHERE left_out IS NULL")
    page_entities, entity_pages = np.full(pages, -1, np.int32), np.full(entities, -1, np.int32)
    page_entities[kept["number"]], entity_pages[kept["id"]] = kept["id"], kept["number"]
    chunks.save_arrays(folder, page_entities=page_entities, entity_pages=entity_pages)
