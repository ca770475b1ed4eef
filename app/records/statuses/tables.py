"""The contract status table."""

from sqlalchemy import Boolean, Column, Table, Text

from app.db.database import metadata

contract_statuses = Table(
    "contract_statuses",
    metadata,
    # The normalized `status`, by which customers' values are matched.
    Column("key", Text, primary_key=True),
    Column("status", Text, nullable=False),
    Column("active", Boolean, nullable=False),
)
