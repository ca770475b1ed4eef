"""The audit log table."""

from sqlalchemy import BigInteger, Column, Identity, Integer, Table, Text
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

from app.db.database import build_created_at_column, metadata

audit_log = Table(
    "audit_log",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    build_created_at_column(),
    Column("actor", Text, nullable=False),
    Column("key_id", Integer),
    Column("request_id", Text),
    Column("action", Text, nullable=False),
    Column("subject", JSONB, nullable=False),
    Column("result", JSONB, nullable=False),
    # Surrogate keys, so that an entry identifies nobody once the customer id is erased.
    Column("customer_nos", ARRAY(Integer), nullable=False),
)
