"""Tables of tips and of the do-not-visit list."""

from sqlalchemy import Column, Date, Identity, Integer, Table, Text

from app.db.database import build_created_at_column, metadata

tips = Table(
    "tips",
    metadata,
    Column("id", Integer, Identity(), primary_key=True),
    Column("customer_no", Integer, nullable=False, index=True),
    Column("customer_id", Text, nullable=False),
    Column("utility", Text, nullable=False),
    Column("note", Text, nullable=False),
    Column("received_on", Date, nullable=False),
)

do_not_visit = Table(
    "do_not_visit",
    metadata,
    Column("customer_no", Integer, primary_key=True, autoincrement=False),
    Column("customer_id", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("until", Date),
    build_created_at_column(),
)
