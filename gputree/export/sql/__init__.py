"""A model as SQL."""

from gputree.export.sql.statement import export_sql

__all__ = ["export_sql"]
