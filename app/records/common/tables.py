"""Tables of customer keys, attribute types and data versions."""

from sqlalchemy import BigInteger, Column, Date, Identity, Integer, Table, Text

from app.db.database import metadata

# Bulk tables refer to these numbers without a foreign key, which would triple the time of a load.
customer_numbers = Table(
    "customer_numbers",
    metadata,
    Column("customer_no", Integer, Identity(), primary_key=True),
    Column("customer_id", Text(collation="C"), nullable=False, unique=True),
)

# A name may have several rows, of which the one with the widest type applies.
attribute_kinds = Table(
    "attribute_kinds",
    metadata,
    Column("record", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("position", Integer, Identity(), primary_key=True),
)

data_changes = Table(
    "data_changes",
    metadata,
    Column("record", Text, primary_key=True),
    Column("effective_on", Date, primary_key=True),
    Column("writes", BigInteger, nullable=False),
)
