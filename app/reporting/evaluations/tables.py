"""The table of stored evaluations."""

from sqlalchemy import Column, Identity, Integer, Table, Text
from sqlalchemy.dialects.postgresql import JSON

from app.db.database import build_created_at_column, metadata

evaluations = Table(
    "evaluations",
    metadata,
    Column("id", Integer, Identity(), primary_key=True),
    Column("utility", Text, nullable=False),
    Column("verdict", JSON, nullable=False),
    Column("document", JSON, nullable=False),
    build_created_at_column(),
)
