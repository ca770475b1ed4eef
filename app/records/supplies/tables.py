"""The table of supply measurements."""

from sqlalchemy import BigInteger, Column, Date, Double, Identity, Index, Table, Text
from sqlalchemy.dialects.postgresql import JSONB

from app.db.database import metadata

# A row per version. Rows are never changed.
supplies = Table(
    "supplies",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("utility", Text, nullable=False),
    # "transformer" if the row has a `transformer_id`, else "feeder".
    Column("level", Text, nullable=False),
    Column("area_id", Text, nullable=False),
    Column("transformer_id", Text),
    Column("feeder_id", Text),
    Column("period_start", Date),
    Column("period_end", Date, nullable=False),
    Column("supplied", Double, nullable=False),
    Column("technical_loss_share", Double),
    Column("recorded_on", Date),
    Column("attributes", JSONB, nullable=False),
    Column("import_id", BigInteger, nullable=False),
    Index(None, "area_id", "level", "utility", "period_end"),
)
