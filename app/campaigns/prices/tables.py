"""The table of prices."""

from sqlalchemy import Column, Double, Table, Text
from sqlalchemy.dialects.postgresql import JSONB

from app.db.database import metadata

prices = Table(
    "prices",
    metadata,
    Column("utility", Text, primary_key=True),
    Column("price", Double, nullable=False),
    Column("collection_rate", Double, nullable=False),
    Column("visit_cost", Double, nullable=False),
    Column("tariff_prices", JSONB, nullable=False, server_default="{}"),
)
