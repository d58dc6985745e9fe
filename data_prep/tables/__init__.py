"""The one reader of users' tables and records: CSV, TSV, JSON, JSON Lines, Parquet and Excel."""

from data_prep.tables.table import ENDINGS, Header, Row, Table, free_id, key, listed_in

__all__ = ["ENDINGS", "Header", "Row", "Table", "free_id", "key", "listed_in"]
