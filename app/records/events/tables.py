"""The table of meter events."""

from sqlalchemy import BigInteger, Column, Date, Identity, Index, Integer, Table, Text
from sqlalchemy.dialects.postgresql import JSONB

from app.db.database import metadata

events = Table(
    "events",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("customer_no", Integer, nullable=False, index=True),
    Column("customer_id", Text, nullable=False),
    Column("occurred_on", Date, nullable=False),
    Column("event", Text, nullable=False),
    Column("utility", Text, nullable=False),
    Column("meter_id", Text),
    Column("attributes", JSONB, nullable=False),
    Column("import_id", BigInteger, nullable=False),
    Index(None, "occurred_on", "id"),
)
