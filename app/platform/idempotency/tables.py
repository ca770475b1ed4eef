"""The table of responses stored for idempotency keys."""

from sqlalchemy import Column, Index, Integer, Table, Text
from sqlalchemy.dialects.postgresql import JSON

from app.db.database import build_created_at_column, metadata

stored_responses = Table(
    "kept_answers",
    metadata,
    Column("key_id", Integer, primary_key=True),
    # The `Idempotency-Key` is hashed, since it may contain a customer id.
    Column("name_hash", Text, primary_key=True),
    Column("request_hash", Text, nullable=False),
    Column("status", Integer, nullable=False),
    Column("answer", JSON),
    build_created_at_column(),
    Index(None, "created_at"),
)
