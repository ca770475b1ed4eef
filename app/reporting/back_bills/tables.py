"""Tables of back-bill settings and of accepted back-bills."""

from sqlalchemy import JSON, BigInteger, Column, Identity, Integer, Table, Text, Uuid

from app.db.database import build_created_at_column, metadata

back_bill_settings = Table(
    "back_bill_settings",
    metadata,
    Column("utility", Text, primary_key=True),
    Column("settings", JSON, nullable=False),
)

# Immutable, a row per acceptance. There is no foreign key, since a row outlives a voiding.
back_bill_acceptances = Table(
    "back_bill_acceptances",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("inspection_uuid", Uuid, nullable=False),
    Column("customer_no", Integer, nullable=False, index=True),
    Column("accepted_by", Text, nullable=False),
    build_created_at_column(),
    Column("onset_evidence", Text),
    Column("calculation", JSON, nullable=False),
)
