"""The table of the oracle's rules."""

from sqlalchemy import Column, Table, Text
from sqlalchemy.dialects.postgresql import JSON

from app.db.database import metadata

oracle_rules = Table(
    "oracle_rules",
    metadata,
    Column("name", Text, primary_key=True),
    Column("rule", JSON, nullable=False),
)
