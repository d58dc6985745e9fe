"""Counts mentions over the whole corpus, then chooses the types, replacements and splits."""

from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from data_prep import corpus
from data_prep.corpus import replacements
from data_prep.corpus.runtime import chunks, database
from data_prep.corpus.source import ENTITY_RECORDS
from data_prep.corpus.stages.tokenize import TokenSpans

# With at least this many articles, a validation share above 0 holds out at least one.
ENOUGH_TO_HOLD_OUT = 20

# Of an entity record's types, choose the one that most spans list. Ties are broken alphabetically.
_LABELS = """
CREATE TABLE counts AS SELECT *, count(*) AS n FROM mentions GROUP BY ALL;
CREATE TABLE used AS
    FROM records JOIN (SELECT record_id AS id, sum(n)::BIGINT AS n FROM counts GROUP BY ALL)
    USING (id);
CREATE TABLE listed AS SELECT id, n, unnest(types) AS type FROM used;
CREATE TABLE ranked AS
    SELECT type, row_number() OVER (ORDER BY sum(n) DESC, type) AS rank FROM listed GROUP BY type;
CREATE TABLE chosen AS SELECT id, arg_min(type, rank) AS type FROM listed JOIN ranked USING (type)
    GROUP BY id;
CREATE TABLE labels AS SELECT id, entity, type,
    (dense_rank() OVER (ORDER BY entity) - 1)::INT AS entity_id,
    if(type IS NULL, -1, dense_rank() OVER (ORDER BY type NULLS LAST) - 1)::INT AS type_id
    FROM used LEFT JOIN chosen USING (id);
"""
_NAMES = """
SELECT entity_id, type_id, pieces, spacing, capitalized AND type_id < 0 AS capital,
    sum(n)::BIGINT AS n, octet_length(pieces) // 4 AS size
FROM counts JOIN labels ON record_id = id GROUP BY ALL
ORDER BY n DESC, entity_id, pieces, type_id, capital
"""


class Counts(NamedTuple):
    types: list[str]
    entities: int
    names: int  # The number of names in the replacement table.


def count(mentions: list[Path], index: Path, folder: Path, threads: int) -> Counts:
    """Saves the replacement table, the entity names and the arrays for `Labels` in `folder`."""
    with database.connect(folder, threads) as db:
        db.add_files("mentions", mentions)
        db.add_files("records", [index / ENTITY_RECORDS])
        db.run(_LABELS)
        labels = db.arrays("SELECT id, entity_id, type_id FROM labels")
        types, entities = (
            db.table(f"SELECT DISTINCT {n} FROM labels WHERE {n} IS NOT NULL ORDER BY {n}")[n]
            for n in ("type", "entity")
        )
        # A name takes at least 16 bytes in the table.
        names = db.table(f"{_NAMES} LIMIT {replacements.MAX_BYTES // 16}")

    by_record = np.full((labels["id"].max(initial=0) + 1, 2), -1, np.int32)
    by_record[labels["id"]] = np.stack([labels["entity_id"], labels["type_id"]], 1)
    entity, type_id, spacing, capital, count, size = (
        names[column].to_numpy()
        for column in ("entity_id", "type_id", "spacing", "capital", "n", "size")
    )
    pieces = np.frombuffer(b"".join(names["pieces"].to_pylist()), ">i4")
    forms = replacements.form(type_id, size, spacing, capital)
    table, classes = replacements.make(forms, entity, count, size, pieces)
    chunks.save_arrays(folder, by_record=by_record, **classes._asdict())
    with chunks.writing(folder / corpus.TABLE) as path, path.open("wb") as file:
        np.savez(file, **table._asdict())
    with chunks.writing(folder / corpus.ENTITIES) as path:
        path.write_bytes(msgspec.json.encode(entities.to_pylist()))
    return Counts(types.to_pylist(), len(entities), len(table.entities))


class Labels:
    """Gives spans their entity, type and class."""

    def __init__(self, folder: Path):
        self._by_record = chunks.mapped(folder, "by_record")
        fields = replacements.Classes._fields
        self._classes = replacements.Classes(*(chunks.mapped(folder, name) for name in fields))

    def __call__(self, spans: TokenSpans) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        entities, types = self._by_record[spans.record_ids].T
        forms = replacements.form(types, spans.sizes, spans.spacings, spans.capitalized)
        return entities, types, self._classes.of(forms, entities)


def validation_threshold(split_hashes: np.ndarray, share: float) -> int:
    """Returns the split hash below which articles are held out. One always stays in train."""
    threshold = int(share * 2**64)
    if share > 0 and len(split_hashes) >= ENOUGH_TO_HOLD_OUT:
        threshold = max(threshold, int(split_hashes.min()) + 1)
    return min(threshold, int(split_hashes.max()))
