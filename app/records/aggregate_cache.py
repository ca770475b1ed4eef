"""The table of cached aggregates."""

from sqlalchemy import BigInteger, Column, LargeBinary, Table, Text

from app.db.database import metadata

# Aggregates that need a full scan, as Parquet. Any row may be deleted: it is then recomputed.
summaries = Table(
    "summaries",
    metadata,
    Column("name", Text, primary_key=True),
    Column("data_version", BigInteger, nullable=False),
    Column("content", LargeBinary, nullable=False),
)
