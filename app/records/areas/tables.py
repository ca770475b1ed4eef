"""The table of area attribute values."""

from sqlalchemy import BigInteger, Column, Date, Identity, Index, Table, Text

from app.db.database import metadata

# A row per version of one value, so that imports with different columns merge.
area_values = Table(
    "area_values",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("region", Text),
    Column("district", Text),
    # In lower case, and empty where the name was not given.
    Column("region_key", Text, nullable=False),
    Column("district_key", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("value", Text, nullable=False),
    # Null on a first version that came without one.
    Column("valid_from", Date),
    Column("received_on", Date, nullable=False),
    Column("import_id", BigInteger, nullable=False),
    Index(None, "district_key", "region_key"),
)
