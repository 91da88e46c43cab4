"""A table model as one SQL query."""

from pusu.export.sql.query import added_columns, to_sql

__all__ = ["added_columns", "to_sql"]
